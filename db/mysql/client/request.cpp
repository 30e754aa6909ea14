#include "db/mysql/client/request.h"

#include <mysql.h>

#include <span>

#include "base/bytes.h"
#include "db/mysql/client/errors.h"

namespace tailrace::db::mysql {
namespace {

constexpr std::uint32_t kLastPrepared = UINT32_MAX;
constexpr std::size_t kNullsOffset = 9;

void send_command(MYSQL* client, enum_server_command command, std::string_view payload) {
  if (client->methods->db_command(client, command, payload.data(), payload.size(), 1, nullptr) != 0)
    throw server_error(mysql_errno(client), mysql_error(client));
}

// The library's own errors leave the connection of no use, and are thrown.
FailedStatement refusal_of(const QueuedStatement& statement, MYSQL* client) {
  const unsigned code = mysql_errno(client);
  const Error error = server_error(code, mysql_error(client));
  if (code / 1000 == 2 || code / 1000 == 5) throw Error(error);
  return {{.position = statement.position, .error = error}, statement.expectation.has_failed};
}

// The reply describes each parameter in a packet, and ends the list with another. An INSERT has no columns.
bool read_preparation(MYSQL* client) {
  const auto size = mysql_net_read_packet(client);
  if (size == packet_error) return false;
  ByteReader in({reinterpret_cast<const char*>(client->net.read_pos), size});
  in.take(5);
  const std::uint64_t columns = in.little(2);
  const std::uint64_t parameters = in.little(2);
  require(columns == 0 && parameters > 0);
  for (std::uint64_t read = 0; read <= parameters; ++read) {
    if (mysql_net_read_packet(client) == packet_error) return false;
  }
  return true;
}

bool is_met(const Expectation& expectation, MYSQL* client, const std::optional<TextRows>& result) {
  if (expectation.rows && *expectation.rows != mysql_affected_rows(client)) return false;
  return !expectation.of_result || (result && expectation.of_result(*result));
}

}  // namespace

std::optional<TextRows> take_result(MYSQL* client) {
  if (mysql_field_count(client) == 0) return std::nullopt;
  const std::unique_ptr<MYSQL_RES, void (*)(MYSQL_RES*)> result(mysql_store_result(client),
                                                                mysql_free_result);
  if (!result) return std::nullopt;
  TextRows rows;
  while (char* const* const cells = mysql_fetch_row(result.get())) {
    rows.emplace_back();
    for (const char* cell : std::span(cells, mysql_num_fields(result.get())))
      rows.back().emplace_back(cell == nullptr ? "" : cell);
  }
  return rows;
}

void Request::send(MYSQL* client) const {
  const enum_server_command prepared = command == Command::kPrepare ? COM_STMT_PREPARE : COM_STMT_EXECUTE;
  send_command(client, command == Command::kText ? COM_QUERY : prepared, payload);
}

std::vector<FailedStatement> Request::receive(MYSQL* client) const {
  std::vector<FailedStatement> failed;
  if (command == Command::kPrepare) {
    if (!read_preparation(client)) failed.push_back(refusal_of(statements[0], client));
    return failed;
  }
  for (const QueuedStatement& each : statements) {
    const bool is_read = mysql_read_query_result(client) == 0;
    const std::optional<TextRows> result = is_read ? take_result(client) : std::nullopt;
    if (!is_read || (!result && mysql_field_count(client) > 0)) {
      failed.push_back(refusal_of(each, client));
      break;
    }
    // A mistake in quoting would show as another number of statements.
    require((mysql_more_results(client) != 0) == (&each != &statements.back()));
    if (!is_met(each.expectation, client, result))
      failed.push_back({{.position = each.position}, each.expectation.has_failed});
  }
  return failed;
}

void close_prepared(MYSQL* client) {
  std::string payload;
  put_little(payload, kLastPrepared, 4);
  send_command(client, COM_STMT_CLOSE, payload);
}

// The statement, no cursor, one run, a bit for each NULL, and the types.
Parameters::Parameters(const std::vector<bool>& is_binary, std::size_t rows) {
  put_little(payload_, kLastPrepared, 4);
  put_byte(payload_, 0);
  put_little(payload_, 1, 4);
  payload_.append(((is_binary.size() * rows) + 7) / 8, '\0');
  put_byte(payload_, 1);
  std::string types;
  for (const bool each : is_binary) put_little(types, each ? MYSQL_TYPE_BLOB : MYSQL_TYPE_STRING, 2);
  for (std::size_t row = 0; row < rows; ++row) payload_ += types;
}

void Parameters::add_null() {
  char& bits = payload_[kNullsOffset + (count_ / 8)];
  bits = static_cast<char>(static_cast<unsigned char>(bits) | (1U << (count_ % 8)));
  ++count_;
}

std::string& Parameters::begin_value() {
  put_byte(payload_, 0);
  value_start_ = payload_.size();
  return payload_;
}

// A short length takes one byte. A longer one follows a byte that says how it is stored.
void Parameters::end_value() {
  constexpr std::size_t kLongestShort = 250;
  constexpr std::size_t kInEightBytes = 254;
  const std::size_t size = payload_.size() - value_start_;
  payload_[value_start_ - 1] = static_cast<char>(size <= kLongestShort ? size : kInEightBytes);
  ++count_;
  if (size <= kLongestShort) return;
  std::string length;
  put_little(length, size, 8);
  payload_.insert(value_start_, length);
}

}  // namespace tailrace::db::mysql

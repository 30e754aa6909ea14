#include "db/mysql/write/empty_enums.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "db/mysql/client/errors.h"
#include "model/row.h"

namespace tailrace::db::mysql {
namespace {

constexpr const char* kBeLax = "SET sql_mode = REPLACE(@@sql_mode, 'STRICT_ALL_TABLES,', '')";
constexpr const char* kBeStrict = "SET sql_mode = CONCAT(@@sql_mode, ',STRICT_ALL_TABLES')";

std::optional<Error> error_among(const TextRows& warnings, const std::vector<std::string>& expected,
                                 std::size_t most_warnings) {
  for (const auto& row : warnings) {
    const std::string& message = row[2];
    if (std::ranges::any_of(expected, [&](const std::string& start) { return message.starts_with(start); }))
      continue;
    // The others are about the statement, such as its deprecated syntax.
    Error error = server_error(parse_number<unsigned>(row[1]).value_or(0), message, false);
    if (row[0] != "Note" && error.fault() == Fault::kRejected) return error;
  }
  if (warnings.size() < most_warnings) return std::nullopt;
  return Error(Fault::kRejected,
               "the server keeps too few warnings to show that only an enum's value was empty",
               "nothing was skipped; in the target, run: SET GLOBAL max_error_count = 65535");
}

}  // namespace

EmptyEnums::EmptyEnums(Mysql& database, const std::vector<Literals>& columns)
    : database_(database), columns_(columns.size()) {
  for (std::size_t at = 0; at < columns.size(); ++at) {
    if (!columns[at].takes_empty_enum()) continue;
    positions_.push_back(at);
    expected_.push_back(fmt::format("Data truncated for column '{}' at row ", columns[at].column().name));
  }
}

bool EmptyEnums::occur_in(std::span<const Change> changes) const {
  if (positions_.empty()) return false;
  return std::ranges::any_of(changes, [&](const Change& change) {
    RowReader values(change.row);
    std::size_t next = 0;
    return std::ranges::any_of(positions_, [&](std::size_t position) {
      for (; next < position; ++next) values.next();
      ++next;
      return values.next() == Value::text("");
    });
  });
}

// A value may be warned of twice, as it is inserted and as it is assigned. So may the syntax for each column.
std::size_t EmptyEnums::make_room_for_warnings() {
  constexpr std::size_t kForTheKey = 40;
  if (!most_warnings_) {
    try {
      database_.execute("SET max_error_count = 65535");
    } catch (const Error& error) {  // Some versions keep this for administrators.
      if (error.fault() == Fault::kTransient) throw;
    }
    most_warnings_ = parse_number<std::size_t>(database_.query("SELECT @@max_error_count")[0][0]);
  }
  const std::size_t most = most_warnings_.value_or(0);
  return std::max<std::size_t>(1, (most - std::min(most, columns_ + kForTheKey)) / (2 * positions_.size()));
}

void EmptyEnums::execute(std::string sql) const {
  database_.execute(kBeLax);
  TextRows warnings;
  try {
    database_.connection().execute(std::move(sql));
    warnings = database_.query("SHOW WARNINGS");
  } catch (const Error& error) {
    if (error.fault() != Fault::kTransient) database_.execute(kBeStrict);
    throw;
  }
  database_.execute(kBeStrict);
  if (const std::optional<Error> error = error_among(warnings, expected_, most_warnings_.value_or(0)))
    throw Error(*error);
}

void EmptyEnums::queue(std::string sql) const {
  Connection& connection = database_.connection();
  connection.queue(kBeLax, {});
  connection.undo_on_failure(kBeStrict);
  connection.queue(std::move(sql), {});
  connection.queue(
      "SHOW WARNINGS",
      {.of_result = [expected = expected_, most = most_warnings_.value_or(0)](const TextRows& warnings) {
        return !error_among(warnings, expected, most);
      }});
  connection.queue(kBeStrict, {});
}

}  // namespace tailrace::db::mysql

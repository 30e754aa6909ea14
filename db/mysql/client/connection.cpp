#include "db/mysql/client/connection.h"

#include <cppconn/connection.h>
#include <cppconn/driver.h>
#include <cppconn/exception.h>
#include <cppconn/resultset.h>
#include <cppconn/statement.h>
#include <fmt/core.h>
#include <mysql.h>

#include <algorithm>
#include <array>
#include <map>
#include <thread>

#include "base/bytes.h"
#include "db/mysql/client/errors.h"
#include "db/mysql/client/login_guard.h"
#include "db/mysql/client/sessions.h"

namespace tailrace::db::mysql {
namespace {

sql::Driver& driver() {
  static sql::Driver* const instance = get_driver_instance();  // That call is not safe among threads.
  return *instance;
}

sql::ConnectOptionsMap options_for(const Address& address) {
  constexpr int kLongestSilenceSeconds = 2147483;  // The most that it takes. SilenceWatch ends a wait sooner.
  sql::ConnectOptionsMap options;
  const auto set_text = [&](const char* name, const std::string& text) {
    if (!text.empty()) options[name] = sql::SQLString(text);
  };
  set_text("hostName", address.socket.empty() ? fmt::format("tcp://[{}]:{}", address.host, address.port)
                                              : "unix://" + address.socket);
  set_text("userName", address.user);
  set_text("password", address.password);
  set_text("schema", address.database);
  set_text("OPT_CHARSET_NAME", "utf8mb4");
  // The connector runs queries of its own, which a server's limits could refuse or cut short.
  set_text("preInit", "SET sql_big_selects = 1, sql_select_limit = 18446744073709551615");
  options["OPT_CONNECT_TIMEOUT"] = kConnectSeconds;
  options["OPT_READ_TIMEOUT"] = kLongestSilenceSeconds;
  options["OPT_WRITE_TIMEOUT"] = kLongestSilenceSeconds;
  options["OPT_LOCAL_INFILE"] = 0;
  options["CLIENT_FOUND_ROWS"] = true;
  if (address.tls == Tls::kDisabled) return options;
  options["sslEnforce"] = true;
  options["sslVerify"] = address.tls == Tls::kVerifyIdentity;
  set_text("sslCA", address.ca_file);
  set_text("sslCert", address.certificate_file);
  set_text("sslKey", address.key_file);
  return options;
}

// A server that was restarted gives out the same ids again, but not to the same client port.
std::string name_of(const ListedSession& session) { return session.id + " " + session.host; }

bool waits_for_client(const ListedSession& session) {
  constexpr std::array kStates = {"Sending to client", "Receiving from client", "Writing to net",
                                  "Reading from net"};
  return session.command == "Sleep" || std::ranges::count(kStates, session.state) > 0;
}

// `session` is empty where a proxy hides it.
Finding look_at(const Address& address, const std::string& session, bool ends_idle,
                const std::stop_token& stop) {
  Finding finding = Finding::kAlive;
  try {
    Connection other(address, stop);
    if (session.empty()) return finding;
    const std::vector<ListedSession> sessions = sessions_of(other);
    const auto found = std::ranges::find(sessions, session, name_of);
    if (found == sessions.end()) return Finding::kGone;
    if (!waits_for_client(*found)) return finding;
    finding = Finding::kIdle;
    if (ends_idle) other.execute("KILL " + found->id);
  } catch (const Error& error) {
    const auto is_it = [&](unsigned code) { return has_code(error, code); };
    if (std::ranges::any_of(std::array{2002U, 2003U, 2005U, 2006U, 2013U}, is_it)) return Finding::kNoAnswer;
  }
  return finding;
}

void translate_errors(const std::function<void()>& work, bool is_connecting) {
  try {
    work();
  } catch (const sql::SQLException& error) {
    throw server_error(static_cast<unsigned>(error.getErrorCode()), error.what(), is_connecting);
  }
}

}  // namespace

namespace {

std::vector<std::string> describe_field(const MYSQL_FIELD& field) {
  constexpr unsigned kBinaryCharset = 63;
  static const std::map<enum_field_types, std::string> names = {
      {MYSQL_TYPE_TINY, "int"},  {MYSQL_TYPE_SHORT, "int"},          {MYSQL_TYPE_INT24, "int"},
      {MYSQL_TYPE_LONG, "int"},  {MYSQL_TYPE_YEAR, "year"},          {MYSQL_TYPE_LONGLONG, "bigint"},
      {MYSQL_TYPE_BIT, "bit"},   {MYSQL_TYPE_FLOAT, "float"},        {MYSQL_TYPE_DOUBLE, "double"},
      {MYSQL_TYPE_DATE, "date"}, {MYSQL_TYPE_NEWDECIMAL, "decimal"}, {MYSQL_TYPE_TIME, "time"},
      {MYSQL_TYPE_JSON, "json"}, {MYSQL_TYPE_DATETIME, "datetime"},  {MYSQL_TYPE_TIMESTAMP, "timestamp"},
      {MYSQL_TYPE_NULL, "text"}};
  std::string base = field.type == MYSQL_TYPE_STRING ? "char" : "text";
  if (field.charsetnr == kBinaryCharset) base = "blob";
  if (names.contains(field.type)) base = names.at(field.type);
  const bool is_unsigned = (field.flags & UNSIGNED_FLAG) != 0;
  std::string full = base + (is_unsigned ? " unsigned" : "");
  if (base == "bit") full = fmt::format("bit({})", field.length);
  if (base == "decimal") {  // The length counts a point and a sign.
    const std::size_t digits = field.length - (field.decimals > 0 ? 1 : 0) - (is_unsigned ? 0 : 1);
    full = fmt::format("decimal({},{})", digits, field.decimals);
  }
  return {field.name, base, full};
}

// Returns false if one of the statements has failed.
bool run_statements(MYSQL* client, const std::string& statements, std::vector<TextRows>& results) {
  int status = mysql_real_query(client, statements.data(), statements.size()) == 0 ? 0 : 1;
  for (; status == 0; status = mysql_next_result(client)) {
    std::optional<TextRows> result = take_result(client);
    if (mysql_errno(client) != 0) return false;
    if (result) results.push_back(std::move(*result));
  }
  return status < 0;
}

}  // namespace

struct Connection::State {
  void connect(const Address& address) {
    sql::ConnectOptionsMap options = options_for(address);
    client = guard_login(address, [&] { connection.reset(driver().connect(options)); });
    statement.reset(connection->createStatement());
    const std::string id = query("SELECT CONNECTION_ID()").at(0).at(0);
    for (const ListedSession& listed : list_sessions([this](const std::string& sql) { return query(sql); })) {
      if (listed.id == id) session = name_of(listed);
    }
    // A server that offers bulk operations also takes requests ahead, as its own client library relies on.
    unsigned long offered = 0;  // NOLINT(google-runtime-int): the library's type.
    mariadb_get_info(client, MARIADB_CONNECTION_EXTENDED_SERVER_CAPABILITIES, &offered);
    is_plain_mariadb = !session.empty() && (offered & (MARIADB_CLIENT_STMT_BULK_OPERATIONS >> 32U)) != 0;
    is_on_tcp = address.socket.empty();
  }

  // For the login, before the connection is watched.
  TextRows query(const std::string& sql) {
    TextRows rows;
    translate_errors(
        [&] {
          for (start(sql, false); result->next();) {
            std::vector<std::string>& row = rows.emplace_back();
            for (unsigned column = 1; column <= columns; ++column)
              row.push_back(result->isNull(column) ? "" : result->getString(column).asStdString());
          }
        },
        true);
    result.reset();
    return rows;
  }

  void start(const std::string& sql, bool streamed) {
    result.reset();
    statement->setResultSetType(streamed ? sql::ResultSet::TYPE_FORWARD_ONLY
                                         : sql::ResultSet::TYPE_SCROLL_INSENSITIVE);
    result.reset(statement->executeQuery(sql));
    columns = result->getMetaData()->getColumnCount();
  }

  // Refills `cells`, and closes the result at its end.
  void fetch() {
    constexpr std::size_t kBytesPerFetch = std::size_t{1} << 20U;
    cells.clear();
    while (cells.size() < kBytesPerFetch && result->next()) {
      for (unsigned column = 1; column <= columns; ++column) {
        const bool is_null = result->isNull(column);
        put_byte(cells, is_null ? 0 : 1);
        if (!is_null) put_string(cells, result->getString(column).asStdString());
      }
    }
    if (cells.size() >= kBytesPerFetch) return;
    // The connector takes an error in the middle of a result for its end.
    if (mysql_errno(client) != 0) throw server_error(mysql_errno(client), mysql_error(client));
    result.reset();
  }

  std::unique_ptr<sql::Connection> connection;
  // Belongs to `connection`. It alone knows whether a result ended in an error: SHOW ERRORS lacks one that
  // came after max_error_count warnings.
  MYSQL* client = nullptr;
  std::string session;
  bool is_plain_mariadb = false;
  bool is_on_tcp = false;
  std::unique_ptr<sql::Statement> statement;
  std::unique_ptr<sql::ResultSet> result;
  unsigned columns = 0;
  std::string cells;
  std::uint64_t matched = 0;
};

Connection::Connection(const Address& address, std::stop_token stop)
    : stop_(std::move(stop)), state_(std::make_shared<State>()) {
  run_detachably([state = state_, address] { translate_errors([&] { state->connect(address); }, true); },
                 stop_, login_deadline());
  watch_ = std::make_unique<SilenceWatch>(mysql_get_socket(state_->client),
                                          std::bind_front(look_at, address, state_->session), stop_);
  pipeline_ = std::make_unique<Pipeline>(std::shared_ptr<MYSQL>(state_, state_->client), [this] {
    check_stop(stop_);
    watch_->check();
  });
}

// Closing a result reads all the rest of it, for which the server may never send anything.
Connection::~Connection() {
  pipeline_.reset();
  if (stop_.stop_requested() || (state_.use_count() == 1 && state_->result))
    std::thread([state = std::move(state_)] {}).detach();
}

void Connection::call(std::function<void(State&)> work) {
  watch_->begin();
  run_detachably([state = state_, work = std::move(work)] { translate_errors([&] { work(*state); }, false); },
                 stop_, [this] { watch_->check(); });
}

// Only what is meant to hold several statements may, which guards against a mistake in quoting.
void Connection::allow(Statements statements) {
  if (allowed_ == statements) return;
  await();
  call([statements](State& state) {
    state.result.reset();
    const auto option = statements == Statements::kSeveral ? MYSQL_OPTION_MULTI_STATEMENTS_ON
                                                           : MYSQL_OPTION_MULTI_STATEMENTS_OFF;
    if (mysql_set_server_option(state.client, option) != 0)
      throw server_error(mysql_errno(state.client), mysql_error(state.client));
  });
  allowed_ = statements;
}

void Connection::start_call(Statements statements) {
  await();
  allow(statements);
  if (sends_ahead_ && (state_->client->server_status & SERVER_STATUS_IN_TRANS) == 0) set_sends_ahead(false);
}

void Connection::start_queueing() {
  check_stop(stop_);
  watch_->begin();
  if (pipeline_->is_empty() && state_->result) call([](State& state) { state.result.reset(); });
}

void Connection::queue(std::string sql, Expectation expectation, Pipeline::Order order) {
  allow(Statements::kSeveral);
  start_queueing();
  pipeline_->add_text(std::move(sql), std::move(expectation), order);
}

bool Connection::can_prepare() const { return state_->is_plain_mariadb && !*has_failed_to_prepare_; }

void Connection::queue_prepare(std::string sql, std::size_t parameters) {
  start_queueing();
  pipeline_->add_prepare(std::move(sql), parameters, {.has_failed = has_failed_to_prepare_});
}

void Connection::queue_execute(std::string payload, Expectation expectation) {
  start_queueing();
  pipeline_->add_execute(std::move(payload), std::move(expectation));
}

void Connection::await() {
  if (!pipeline_->is_empty()) watch_->begin();
  pipeline_->await();
}

void Connection::drop_queue() {
  if (!pipeline_->is_empty()) watch_->begin();
  pipeline_->drop();
}

// A Unix socket has no distance to bridge, and holds few small replies.
void Connection::send_ahead() {
  if (!sends_ahead_ && state_->is_plain_mariadb && state_->is_on_tcp) set_sends_ahead(true);
}

void Connection::restore_autocommit() {
  if (sends_ahead_) set_sends_ahead(false);
}

void Connection::set_sends_ahead(bool sends_ahead) {
  await();
  call([sends_ahead](State& state) {
    state.result.reset();
    state.statement->execute(sends_ahead ? "SET autocommit = 0" : "SET autocommit = 1");
  });
  sends_ahead_ = sends_ahead;
  pipeline_->set_sends_ahead(sends_ahead);
}

std::uint64_t Connection::execute(std::string sql) {
  start_call(Statements::kOne);
  call([sql = std::move(sql)](State& state) {
    state.result.reset();
    state.statement->execute(sql);
    state.matched = state.statement->getUpdateCount();
  });
  return state_->matched;
}

void Connection::read(std::string sql, bool streamed, const std::function<bool(Cells)>& visit) {
  start_call(Statements::kOne);
  call([sql = std::move(sql), streamed](State& state) {
    state.start(sql, streamed);
    state.fetch();
  });
  std::vector<std::optional<std::string_view>> row(state_->columns);
  for (bool wanted = true;; call(&State::fetch)) {
    for (ByteReader in(state_->cells); wanted && !in.done(); wanted = visit(row)) {
      for (auto& cell : row) cell = in.byte() == 0 ? std::nullopt : std::optional(in.string());
    }
    if (!state_->result) return;
  }
}

// The connector cannot name some types, and throws for some collations.
TextRows Connection::describe(std::string sql) {
  start_call(Statements::kOne);
  const auto columns = std::make_shared<TextRows>();
  call([sql = std::move(sql), columns](State& state) {
    state.result.reset();
    const bool has_run = mysql_real_query(state.client, sql.data(), sql.size()) == 0;
    const std::unique_ptr<MYSQL_RES, void (*)(MYSQL_RES*)> result(
        has_run ? mysql_store_result(state.client) : nullptr, mysql_free_result);
    if (!result) throw server_error(mysql_errno(state.client), mysql_error(state.client));
    while (const MYSQL_FIELD* const field = mysql_fetch_field(result.get()))
      columns->push_back(describe_field(*field));
  });
  return *columns;
}

std::vector<TextRows> Connection::run_together(std::string statements, bool throws_refusal) {
  start_call(Statements::kSeveral);
  const auto results = std::make_shared<std::vector<TextRows>>();
  call([statements = std::move(statements), results, throws_refusal](State& state) {
    state.result.reset();
    if (run_statements(state.client, statements, *results)) return;
    const Error error = server_error(mysql_errno(state.client), mysql_error(state.client));
    constexpr unsigned kLockWaitTimeout = 1205;
    if (throws_refusal || (error.fault() == Fault::kTransient && !has_code(error, kLockWaitTimeout)))
      throw Error(error);
  });
  return std::move(*results);
}

std::vector<TextRows> Connection::query_together(std::string statements) {
  return run_together(std::move(statements), true);
}

std::vector<TextRows> Connection::query_until_error(std::string statements) {
  return run_together(std::move(statements), false);
}

TextRows Connection::query(std::string sql) {
  TextRows rows;
  read(std::move(sql), false, [&](Cells cells) {
    rows.emplace_back();
    for (const auto& cell : cells) rows.back().emplace_back(cell.value_or(""));
    return true;
  });
  return rows;
}

void Connection::stream(std::string sql, const std::function<bool(Cells)>& visit) {
  read(std::move(sql), true, visit);
}

}  // namespace tailrace::db::mysql

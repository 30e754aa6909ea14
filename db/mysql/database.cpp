#include "db/mysql/database.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>

#include "base/text.h"
#include "db/mysql/client/errors.h"
#include "db/mysql/type_mapping.h"

namespace tailrace::db::mysql {
namespace {

constexpr int kLockWaitSeconds = 60;

// A user's or a server's defaults must not change how values are spelt, hide rows, or cut work short.
constexpr const char* kSessionSettings =
    "SET NAMES utf8mb4 COLLATE utf8mb4_bin, time_zone = '+00:00', autocommit = 1, completion_type = 0, "
    "sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES,NO_ENGINE_SUBSTITUTION', "
    "unique_checks = 1, lc_messages = 'en_US', sql_safe_updates = 0, sql_auto_is_null = 0, "
    "sql_quote_show_create = 1, default_storage_engine = InnoDB, "
    "max_sort_length = 16384, sort_buffer_size = 4194304, wait_timeout = 2147483, net_write_timeout = 3600";

Grants grants_of(Connection& connection) {
  return {connection.query("SELECT CURRENT_USER()")[0][0], connection.query("SHOW GRANTS")};
}

// A user with no privilege in the database may still log in without one, and learn what to ask for.
Connection log_in(const Address& address, Purpose purpose, const std::stop_token& stop) {
  constexpr unsigned kDatabaseDenied = 1044;
  constexpr unsigned kNoSuchDatabase = 1049;
  try {
    return {address, stop};
  } catch (const Error& error) {
    if (has_code(error, kNoSuchDatabase)) {
      throw Error(error.fault(), error.what(),
                  "correct the url, or run: CREATE DATABASE " + enclose(address.database, '`'));
    }
    if (!has_code(error, kDatabaseDenied)) throw;
    Address server = address;
    server.database.clear();
    Connection connection(server, stop);
    std::vector<std::string> needed = {"SELECT"};
    if (purpose != Purpose::kSource) needed = {"CREATE", "SELECT", "INSERT", "UPDATE", "DELETE"};
    throw Error(error.fault(), error.what(), grants_of(connection).statement(needed, {address.database, ""}));
  }
}

void check_not_read_only(Mysql& database, const Grants& granted) {
  const std::vector<std::string> modes =
      database.cache().ask(database.is_mariadb() ? "SELECT @@read_only NOT IN ('0', 'OFF'), 0"
                                                 : "SELECT @@read_only, @@super_read_only")[0];
  const bool is_exempt = modes[1] == "0" && (granted.has("SUPER") || granted.has("CONNECTION_ADMIN") ||
                                             granted.has("READ_ONLY ADMIN"));
  if (modes[0] == "0" || is_exempt) return;
  throw Error(Fault::kOperatorAction, "the server is read-only",
              "name the primary in the url, or run: SET GLOBAL read_only = OFF");
}

void check_version(const std::string& version, bool is_mariadb) {
  const std::vector<std::string_view> parts =
      split(std::string_view(version).substr(0, version.find('-')), '.');
  std::vector<int> numbers;
  numbers.reserve(parts.size());
  for (const std::string_view part : parts) numbers.push_back(parse_number<int>(part).value_or(0));
  if (numbers >= (is_mariadb ? std::vector{10, 6} : std::vector{8, 0, 22})) return;
  throw Error(Fault::kOperatorAction, "the server's version is " + version,
              "use MySQL 8.0.22 or later, or MariaDB 10.6 or later");
}

}  // namespace

Engine engine() {
  return {
      .spec = {.name = kEngine, .schemes = {"mysql", "mariadb"}, .options = {config::password_file_option()}},
      .roles = Roles::of<Mysql>(),
      .dialect = &dialect(),
      .dialect_names = {kEngine, "mariadb"},
      .spaces = Spaces::kDatabases,
      .connect = [](const config::Endpoint& endpoint, Purpose purpose, const std::stop_token& stop)
          -> std::unique_ptr<Database> { return std::make_unique<Mysql>(endpoint, purpose, stop); },
      .most_columns = 1017,
      .parse_type = parse_type,
      .instant_type = "datetime(6)"};
}

Mysql::Mysql(const config::Endpoint& endpoint, Purpose purpose, const std::stop_token& stop)
    : address_(Address::of(endpoint)), connection_(log_in(address_, purpose, stop)) {
  constexpr std::size_t kPacketOverhead = 64;
  const TextRows rows = connection_.query(
      "SELECT VERSION(), DATABASE(), @@lower_case_table_names, @@max_allowed_packet, @@binlog_format");
  const std::vector<std::string>& facts = rows.at(0);
  is_mariadb_ = facts[0].find("MariaDB") != std::string::npos;
  check_version(facts[0], is_mariadb_);
  default_space_ = facts[1];
  folds_names_ = facts[2] == "1";
  longest_statement_ = parse_number<std::size_t>(facts[3]).value_or(0) - kPacketOverhead;
  connection_.set_longest_request(longest_statement_);
  // Targets are loaded table by table, so their foreign keys must neither object nor cascade.
  connection_.execute(
      fmt::format("{}, lock_wait_timeout = {}, foreign_key_checks = {}, {}", kSessionSettings,
                  kLockWaitSeconds, purpose == Purpose::kSource ? 1 : 0,
                  is_mariadb_ ? "max_statement_time = 0, idle_transaction_timeout = 0, "
                                "idle_readonly_transaction_timeout = 0, idle_write_transaction_timeout = 0, "
                                "system_versioning_asof = DEFAULT, in_predicate_conversion_threshold = 0"
                              : "max_execution_time = 0, range_optimizer_max_mem_size = 0"));
  // This level locks no gaps, but a log of statements cannot record its writes.
  connection_.execute(fmt::format("SET SESSION TRANSACTION ISOLATION LEVEL {}",
                                  facts[4] == "STATEMENT" ? "REPEATABLE READ" : "READ COMMITTED"));
}

std::size_t Mysql::room_beside(std::size_t bytes) const {
  constexpr std::size_t kUsualBytes = std::size_t{1} << 20U;
  constexpr std::size_t kClauseBytes = 1024;  // Keywords, and the name of a key's column.
  return std::min(kUsualBytes, longest_statement_ - std::min(longest_statement_, bytes + kClauseBytes));
}

TableName Mysql::resolve(const TableName& name) const {
  const std::string& space = name.space.empty() ? default_space_ : name.space;
  return folds_names_ ? TableName{lower_case(space), lower_case(name.table)} : TableName{space, name.table};
}

Grants Mysql::grants() { return {cache().ask("SELECT CURRENT_USER()")[0][0], cache().ask("SHOW GRANTS")}; }

std::vector<TextRows> Mysql::query_until_error(std::span<const std::string> selects) {
  std::vector<TextRows> results;
  for (std::size_t end = 0; end < selects.size() && results.size() == end;) {
    std::string sql = selects[end++];
    while (end < selects.size() && sql.size() + selects[end].size() < longest_statement_)
      sql += ';' + selects[end++];
    std::ranges::move(connection_.query_until_error(std::move(sql)), std::back_inserter(results));
  }
  return results;
}

void Mysql::execute_impatiently(const std::string& sql, std::chrono::seconds patience) {
  const auto wait_for = [&](std::int64_t seconds) {
    execute(fmt::format("SET lock_wait_timeout = {}", seconds));
  };
  wait_for(patience.count());
  try {
    execute(sql);
  } catch (const Error&) {
    wait_for(kLockWaitSeconds);
    throw;
  }
  wait_for(kLockWaitSeconds);
}

void Mysql::begin() {
  execute("START TRANSACTION");
  in_transaction_ = true;
  is_committing_ = false;
}

void Mysql::commit() {
  execute("COMMIT");
  in_transaction_ = false;
}

void Mysql::rollback() {
  if (in_transaction_) {
    in_transaction_ = false;
    connection_.drop_queue();
    execute("ROLLBACK");
  }
}

// A trigger keeps the mode of the session that made it, and has semicolons inside. In an engine without
// transactions, a delta table would show an entry before its row.
std::string Mysql::spell(const Script& script) {
  if (script.empty()) return {};
  return fmt::format(
      "SET NAMES utf8mb4;\nSET sql_mode = {}, default_storage_engine = InnoDB;\nUSE {};\nDELIMITER "
      "//\n{}DELIMITER ;\n",
      literal(query("SELECT @@sql_mode")[0][0]), quote(default_space_), script.text(" //"));
}

// MySQL waits for at least a second.
bool Mysql::is_locked(const TableInfo& table) {
  constexpr unsigned kLockWaitTimeout = 1205;
  try {
    execute_impatiently(fmt::format("DO (SELECT 1 FROM {} LIMIT 0)", from(table)),
                        std::chrono::seconds(is_mariadb_ ? 0 : 1));
    return false;
  } catch (const Error& error) {
    return has_code(error, kLockWaitTimeout);  // The read itself meets any other error again.
  }
}

std::vector<bool> Mysql::are_locked(TableSpan tables) {
  std::vector<std::string> selects;
  selects.reserve(tables.size());
  for (const TableInfo* table : tables)
    selects.push_back(fmt::format("SELECT 1 FROM {} LIMIT 0", from(*table)));
  execute(fmt::format("SET lock_wait_timeout = {}", is_mariadb_ ? 0 : 1));
  const std::vector<std::optional<TextRows>> results = query_each(selects);
  execute(fmt::format("SET lock_wait_timeout = {}", kLockWaitSeconds));
  std::vector<bool> locked;
  locked.reserve(tables.size());
  for (std::size_t at = 0; at < tables.size(); ++at) locked.push_back(!results[at] && is_locked(*tables[at]));
  return locked;
}

// A connection's number is given out again after a restart, so it is known by a lock.
std::string Mysql::name_session() {
  std::string name = random_id();
  lock(name);
  return name;
}

void Mysql::end_session(const std::string& name) {
  constexpr unsigned kNoSuchThread = 1094;
  constexpr unsigned kOfAnotherUser = 1095;
  const std::string id = query(fmt::format("SELECT IS_USED_LOCK('{}')", digest(default_space_ + name)))[0][0];
  try {
    if (!id.empty()) execute("KILL " + id);
  } catch (const Error& error) {
    if (!has_code(error, kNoSuchThread) && !has_code(error, kOfAnotherUser)) throw;
  }
}

void Mysql::lock(const std::string& name) {
  while (query(fmt::format("SELECT GET_LOCK('{}', 10)", digest(default_space_ + name)))[0][0] != "1") {
  }
}

void Mysql::unlock(const std::string& name) {
  execute(fmt::format("DO RELEASE_LOCK('{}')", digest(default_space_ + name)));
}

std::string Mysql::identify(const TableName& name) {
  return fmt::format("{} {}", join(cache().ask("SELECT @@hostname, @@port, @@datadir")[0]),
                     quote_table(resolve(name)));
}

void Mysql::check_writable(const TableName& name, bool exists) {
  const TableName table = resolve(name);
  const Grants granted = grants();
  check_not_read_only(*this, granted);
  if (!exists) {
    granted.demand({"CREATE", "SELECT", "INSERT", "UPDATE", "DELETE"}, table, "create table " + name.text());
    return;
  }
  granted.demand({"SELECT", "INSERT", "UPDATE", "DELETE"}, table, "write to table " + name.text());
  check_has_transactions(table);
}

void Mysql::check_has_transactions(const TableName& table) {
  const TableInfo* const described = cache().described(table);
  const TableInfo named{.name = table};
  const TextRows engines =
      cache().ask_each(described != nullptr ? *described : named, "engine", [&](const TableInfo& each) {
        return fmt::format(
            "SELECT t.ENGINE FROM information_schema.TABLES t JOIN information_schema.ENGINES e "
            "ON e.ENGINE = t.ENGINE "
            "WHERE t.TABLE_SCHEMA = {} AND t.TABLE_NAME = {} AND e.TRANSACTIONS <> 'YES'",
            literal(each.name.space), literal(each.name.table));
      });
  if (engines.empty()) return;
  throw Error(Fault::kOperatorAction,
              fmt::format("table {} uses {}, which has no transactions", table.text(), engines[0][0]),
              fmt::format("ALTER TABLE {} ENGINE = InnoDB", quote_table(table)));
}

}  // namespace tailrace::db::mysql

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "db/mysql/client/sessions.h"
#include "db/mysql/database.h"
#include "db/mysql/storage.h"

namespace tailrace::db::mysql {
namespace {

class MysqlActivity final : public Activity {
 public:
  explicit MysqlActivity(Mysql& database) : database_(database) {}

  std::string grant_to_read(const TableName& table, const std::vector<std::string>& columns) override {
    const TableName name = database_.resolve(table);
    if (!grants_) grants_ = database_.grants();
    if (grants_->has("SELECT", name)) return {};
    std::set<std::string> readable;
    for (const auto& row : database_.query(
             fmt::format("SELECT COLUMN_NAME FROM information_schema.COLUMNS "
                         "WHERE TABLE_SCHEMA = {} AND TABLE_NAME = {} AND PRIVILEGES LIKE '%select%'",
                         database_.literal(name.space), database_.literal(name.table)))) {
      readable.insert(row[0]);
    }
    const auto is_readable = [&](const std::string& column) { return readable.contains(column); };
    if (!readable.empty() && std::ranges::all_of(columns, is_readable)) return {};
    return fmt::format("GRANT SELECT ON {} TO {}", database_.quote_table(name), grants_->account());
  }

  std::string grant(std::string_view privileges, const TableName& table) override {
    if (!grants_) grants_ = database_.grants();
    return fmt::format("GRANT {} ON {} TO {}", privileges, database_.quote_table(database_.resolve(table)),
                       grants_->account());
  }

  std::string grant_to_observe() override {
    const Grants grants = database_.grants();
    return grants.has("PROCESS") ? "" : grants.statement({"PROCESS"});
  }

  std::string own_space() override { return database_.default_space(); }

  // A user's limit of 0 is none. Any user sees its own sessions.
  ConnectionRoom connection_room() override {
    const auto number = [](const std::string& text) { return parse_number<std::int64_t>(text).value_or(0); };
    const std::vector<std::string> limits =
        database_
            .query(
                "SELECT @@max_connections, @@max_user_connections, COUNT(*) FROM "
                "information_schema.PROCESSLIST WHERE USER = SUBSTRING_INDEX(USER(), '@', 1)")
            .at(0);
    const TextRows connected = database_.query("SHOW GLOBAL STATUS LIKE 'Threads_connected'");
    if (connected.empty()) return {};
    const std::int64_t free = number(limits.at(0)) - number(connected[0].at(1));
    const std::int64_t of_user = number(limits.at(1));
    return {.free = of_user == 0 ? free : std::min(free, of_user - number(limits.at(2)))};
  }

  CursorFacts cursor_facts(const TableInfo& table, const ColumnInfo& column) override {
    const std::string where =
        fmt::format("WHERE TABLE_SCHEMA = {} AND TABLE_NAME = {} AND COLUMN_NAME = {}",
                    database_.literal(table.name.space), database_.literal(table.name.table),
                    database_.literal(column.name));
    const auto finds = [&](std::string_view view, std::string_view condition) {
      return !database_
                  .query(fmt::format("SELECT 1 FROM information_schema.{} {} AND {}", view, where, condition))
                  .empty();
    };
    return {.indexed = finds("STATISTICS", "SEQ_IN_INDEX = 1"),
            .by_server = finds("COLUMNS",
                               "(LOWER(EXTRA) LIKE '%auto_increment%' OR LOWER(EXTRA) LIKE '%on update%')")};
  }

  ServerClock clock() override {
    const auto offset = [](std::string_view at) {
      return fmt::format("TIMESTAMPDIFF(SECOND, {0}, CONVERT_TZ({0}, '+00:00', @@global.time_zone))", at);
    };
    const auto now =
        database_.query(fmt::format("SELECT TIMESTAMPDIFF(MICROSECOND, '2000-01-01', NOW(6)), LEAST({}, {})",
                                    offset("NOW()"), offset("NOW() + INTERVAL 2 HOUR")))[0];
    return {.now = parse_number<Instant>(now[0]).value_or(0),
            .offset = parse_number<std::int64_t>(now[1]).value_or(0) * kMicrosPerSecond};
  }

  // The uptime is in whole seconds, so it is exact only beside a reading of the clock from the same second.
  Instant started_at() override {
    constexpr int kMostTries = 5;
    const auto number = [&](const std::string& sql) {
      return parse_number<std::int64_t>(database_.query(sql).at(0).back()).value_or(0);
    };
    for (int tries = 1;; ++tries) {
      const std::int64_t now = number("SELECT UNIX_TIMESTAMP()");
      const std::int64_t uptime = number("SHOW GLOBAL STATUS LIKE 'Uptime'");
      if (tries == kMostTries || number("SELECT UNIX_TIMESTAMP()") == now)
        return kUnixEpoch + ((now - uptime) * kMicrosPerSecond);
    }
  }

  std::string blind_spot() override {
    const Grants grants = database_.grants();
    if (!grants.has("PROCESS"))
      return fmt::format("user {} cannot see open transactions; {}", grants.account(),
                         grants.statement({"PROCESS"}));
    return database_.query("SELECT @@read_only + 0")[0][0] == "0"
               ? ""
               : "a replica does not see the open transactions of its primary; connect to the primary";
  }

  std::optional<OpenWork> open_work() override {
    constexpr int kMostAttempts = 5;
    constexpr Duration kCacheRest(110);
    const std::set<std::string> running = statements();
    for (int attempt = 1; attempt <= kMostAttempts; ++attempt) {
      if (const auto open = transactions()) return OpenWork{running, *open};
      pause_for(kCacheRest * attempt, database_.connection().stop());
    }
    return std::nullopt;
  }

  Storage storage(const std::vector<const TableInfo*>& tables) override {
    const StorageIds ids = database_.grants().has("PROCESS") ? StorageIds(database_) : StorageIds();
    Storage found;
    for (const TableInfo* table : tables) {
      const std::string mark = ids.of(database_, table->name);
      found[table->name] = {{.mark = mark.empty() ? birth_of(table->name) : mark}};
    }
    return found;
  }

 private:
  // It tells less than InnoDB's ids do: nothing within one second, and not every TRUNCATE.
  std::string birth_of(const TableName& table) {
    std::string parts;
    for (const auto& row :
         database_.query(fmt::format("SELECT PARTITION_NAME, CREATE_TIME FROM information_schema.PARTITIONS "
                                     "WHERE TABLE_SCHEMA = {} AND TABLE_NAME = {} ORDER BY 1, 2",
                                     database_.literal(table.space), database_.literal(table.table))))
      parts += join(row);
    return digest(parts);
  }

  // A statement fixes NOW() when it starts, which may be long before it has a transaction. Its start is
  // known only to the second, so it gets the names of the seconds around that.
  std::set<std::string> statements() {
    const auto now = [&] {
      return parse_number<std::int64_t>(database_.query("SELECT UNIX_TIMESTAMP()").at(0).at(0)).value_or(0);
    };
    const std::string own_id = database_.query("SELECT CONNECTION_ID()").at(0).at(0);
    const std::int64_t before = now();
    const std::vector<ListedSession> sessions = sessions_of(database_);
    const std::int64_t after = now();
    std::set<std::string> names;
    for (const ListedSession& session : sessions) {
      const bool is_busy =
          session.has_statement || session.command == "Query" || session.command == "Execute";
      if (!is_busy || session.id == own_id) continue;
      for (std::int64_t second = before - 1; second <= after + 1; ++second)
        names.insert(fmt::format("{}@{}", session.id, second - session.seconds));
    }
    return names;
  }

  // The list is a cache, which is filled again only after a tenth of a second in which nobody has read it.
  // It is fresh if it shows this very query.
  std::optional<std::set<std::string>> transactions() {
    database_.execute("START TRANSACTION WITH CONSISTENT SNAPSHOT");
    const TextRows rows = database_.query(fmt::format(
        "SELECT trx_query LIKE '%{}%', trx_rows_modified > 0, trx_id FROM information_schema.INNODB_TRX",
        random_id()));
    database_.execute("COMMIT");
    if (std::ranges::none_of(rows, [](const auto& row) { return row[0] == "1"; })) return std::nullopt;
    std::set<std::string> writers;
    for (const auto& row : rows) {
      if (row[1] == "1") writers.insert(row[2]);
    }
    return writers;
  }

  Mysql& database_;
  std::optional<Grants> grants_;
};

}  // namespace

std::unique_ptr<Activity> Mysql::activity() { return std::make_unique<MysqlActivity>(*this); }

}  // namespace tailrace::db::mysql

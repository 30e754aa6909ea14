#include "capture/binlog/log_snapshot.h"

#include <fmt/core.h>

#include <optional>

#include "base/text.h"
#include "capture/binlog/requirements.h"
#include "capture/table.h"
#include "db/mysql/log_position.h"

namespace tailrace::capture::binlog {
namespace {

// A read has seen the transactions that begin before `first`, and none of those from `last` on.
struct LogWindow {
  db::mysql::FilePosition first;
  db::mysql::FilePosition last;
};

db::mysql::FilePosition parse_log_position(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  const std::string_view file = text.substr(0, colon);
  return {std::string(file.substr(file.rfind('/') + 1)),
          parse_number<std::uint64_t>(text.substr(colon + 1)).value_or(0)};
}

enum class Storage : std::uint8_t {
  kSnapshots,
  kCounted,  // It has one writer at a time, and knows the number of its rows without reading them.
  kOther,
};

Storage storage_of(db::mysql::Mysql& database, const TableName& table) {
  const db::TextRows found = database.query(fmt::format(
      "SELECT ENGINE = 'InnoDB', ENGINE IN ('MyISAM', 'MEMORY') AND CREATE_OPTIONS NOT LIKE "
      "'%partitioned%' FROM information_schema.TABLES WHERE TABLE_SCHEMA = {} AND TABLE_NAME = {}",
      database.literal(table.space), database.literal(table.table)));
  if (found.empty()) return Storage::kOther;
  if (found[0][0] == "1") return Storage::kSnapshots;
  return found[0][1] == "1" ? Storage::kCounted : Storage::kOther;
}

// It only tells whether another try is worth while. The log's reader decides what is in doubt.
bool may_change_table(db::mysql::Mysql& database, const LogWindow& window, const TableName& table) {
  constexpr int kMostEvents = 500;
  if (window.first == window.last) return false;
  if (window.first.file != window.last.file) return true;
  const std::string question =
      fmt::format("SHOW BINLOG EVENTS IN {} FROM {} LIMIT {}", database.literal(window.first.file),
                  window.first.offset, kMostEvents);
  db::TextRows events;
  if (survive(database, [&] { events = database.query(question); })) return true;
  const std::string name = fmt::format("({}.{})", table.space, table.table);
  for (const std::vector<std::string>& event : events) {
    if (event.at(2) == "Table_map" && event.at(5).ends_with(name)) return true;
    if (parse_number<std::uint64_t>(event.at(4)).value_or(0) >= window.last.offset) return false;
  }
  return true;
}

// MySQL would need a lock that stops the application's commits to tell where in the log a query stands. So
// `look` runs between two looks at the log's end, and again while it fails or the table is written meanwhile.
LogWindow look_between_writes(db::mysql::Mysql& database, const TableName& table,
                              const std::function<bool()>& look) {
  constexpr int kLeastTries = 20;
  constexpr Duration kBetweenTries(2);
  const Clock::time_point give_up_at = Clock::now() + std::chrono::seconds(2);
  for (int tries = 1;; ++tries) {
    LogWindow window{.first = log_end(database)};
    const bool has_looked = look();
    window.last = log_end(database);
    if ((tries >= kLeastTries && Clock::now() >= give_up_at) ||
        (has_looked && !may_change_table(database, window, table)))
      return window;
    pause_for(kBetweenTries, database.connection().stop());
  }
}

// Only MariaDB tells where in the log a snapshot stands.
LogWindow take_snapshot(db::mysql::Mysql& database, const TableName& table) {
  const auto take = [&] {
    database.await_visible({});
    database.execute("COMMIT");
    database.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ");
    database.execute("START TRANSACTION WITH CONSISTENT SNAPSHOT");
    return true;
  };
  if (!database.is_mariadb()) return look_between_writes(database, table, take);
  take();
  const db::TextRows status = database.query("SHOW STATUS LIKE 'binlog_snapshot_%'");
  const db::mysql::FilePosition at = parse_log_position(status.at(0)[1] + ":" + status.at(1)[1]);
  return {at, at};
}

// Without snapshots a statement is logged first, and shows once it has let go of the table. So there is no
// count while the table is in use.
std::optional<std::int64_t> count_unused(db::mysql::Mysql& database, const TableName& table) {
  const std::string in_use = fmt::format("SHOW OPEN TABLES FROM {} WHERE `Table` = {} AND In_use > 0",
                                         database.quote(table.space), database.literal(table.table));
  if (!database.query(in_use).empty()) return std::nullopt;
  return parse_number<std::int64_t>(
      database.query("SELECT COUNT(*) FROM " + database.quote_table(table)).at(0).at(0));
}

// The changes from the end of `unknown` up to `counted_until` are told apart by the number of rows.
VisibilityOf visibility_by(const LogWindow& unknown, const db::mysql::FilePosition& counted_until) {
  return [unknown, counted_until](const Origin& origin) {
    const db::mysql::FilePosition at = parse_log_position(origin.position);
    if (at < unknown.first) return Visibility::kSeen;
    if (at < unknown.last) return Visibility::kUnknown;
    return at < counted_until ? Visibility::kByRowCount : Visibility::kUnseen;
  };
}

}  // namespace

LogTie read_beside_log(const SourceContext& context, const TableName& table,
                       const std::function<void()>& read) {
  db::mysql::Mysql& database = mysql_of(context);
  const Storage storage = storage_of(database, table);
  db::Transaction transaction(database);
  std::optional<std::int64_t> rows_before;
  const auto count = [&] { return (rows_before = count_unused(database, table)).has_value(); };
  LogWindow window = storage == Storage::kCounted ? look_between_writes(database, table, count)
                                                  : take_snapshot(database, table);
  read();
  transaction.commit();
  const db::mysql::FilePosition end = storage == Storage::kSnapshots ? window.last : log_end(database);
  if (!rows_before) window.last = end;
  return {.visibility = visibility_by(window, end), .rows_before = rows_before.value_or(0)};
}

}  // namespace tailrace::capture::binlog

#include "capture/binlog/log_snapshot.h"

#include <fmt/core.h>

#include <optional>

#include "base/text.h"
#include "db/mysql/database.h"
#include "db/mysql/log_position.h"

namespace tailrace::capture::binlog {
namespace {

using db::mysql::LogWindow;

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

// Unlike survive(), this leaves the transaction open.
bool is_refused(const std::function<void()>& statement) {
  try {
    statement();
    return false;
  } catch (const Error& error) {
    if (error.fault() == Fault::kTransient) throw;
    return true;
  }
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
  if (is_refused([&] { events = database.query(question); })) return true;
  const std::string name = fmt::format("({}.{})", table.space, table.table);
  for (const std::vector<std::string>& event : events) {
    if (event.at(2) == "Table_map" && event.at(5).ends_with(name)) return true;
    if (parse_number<std::uint64_t>(event.at(4)).value_or(0) >= window.last.offset) return false;
  }
  return true;
}

using Try = std::function<std::optional<LogWindow>()>;

// MySQL would need a lock that stops the application's commits to tell where in the log a query stands. So it
// runs between two looks at the log's end, and again while it fails or the table is written meanwhile.
std::optional<LogWindow> try_between_writes(db::mysql::Mysql& database, const TableName& table,
                                            const Try& once) {
  constexpr int kLeastTries = 20;
  constexpr Duration kBetweenTries(2);
  const Clock::time_point give_up_at = Clock::now() + std::chrono::seconds(2);
  for (int tries = 0; tries < kLeastTries || Clock::now() < give_up_at; ++tries) {
    std::optional<LogWindow> window = once();
    if (window && !may_change_table(database, *window, table)) return window;
    pause_for(kBetweenTries, database.connection().stop());
  }
  return std::nullopt;
}

void start_snapshot(db::mysql::Mysql& database) {
  database.await_visible({});
  database.execute("COMMIT");
  database.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ");
  database.execute("START TRANSACTION WITH CONSISTENT SNAPSHOT");
}

// Only MariaDB tells where in the log a snapshot stands.
LogWindow take_snapshot(db::mysql::Mysql& database, const TableName& table) {
  if (database.is_mariadb()) {
    start_snapshot(database);
    const db::TextRows status = database.query("SHOW STATUS LIKE 'binlog_snapshot_%'");
    const db::mysql::FilePosition at = parse_log_position(status.at(0)[1] + ":" + status.at(1)[1]);
    return {at, at};
  }
  const auto take_after_commits = [&] {
    LogWindow window{.first = log_end(database)};
    start_snapshot(database);
    window.last = log_end(database);
    return window;
  };
  // Waiting for the commits that are under way suits a busy server, and not waiting suits a busy table.
  constexpr int kTriesPerWait = 10;
  int tries = 0;
  const std::optional<LogWindow> found = try_between_writes(database, table, [&] {
    std::optional<LogWindow> window;
    const bool waits = tries++ % kTriesPerWait == 0;
    if (waits || is_refused([&] { window = snapshot_at_once(database); })) window = take_after_commits();
    return window;
  });
  return found ? *found : take_after_commits();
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

LogTie read_beside_log(db::Database& source, const TableName& table, const std::function<void()>& read) {
  auto& database = dynamic_cast<db::mysql::Mysql&>(source);
  const Storage storage = storage_of(database, table);
  std::optional<std::int64_t> rows_before;
  const auto count = [&] {
    LogWindow window{.first = log_end(database)};
    rows_before = count_unused(database, table);
    window.last = log_end(database);
    return rows_before ? std::optional(window) : std::nullopt;
  };
  const std::optional<LogWindow> counted =
      storage == Storage::kCounted ? try_between_writes(database, table, count) : std::nullopt;
  db::Transaction transaction(database);
  LogWindow window = counted ? *counted : take_snapshot(database, table);
  read();
  transaction.commit();
  const db::mysql::FilePosition end = storage == Storage::kSnapshots ? window.last : log_end(database);
  if (!counted) window.last = end;
  return {.visibility = visibility_by(window, end), .rows_before = rows_before.value_or(0)};
}

}  // namespace tailrace::capture::binlog

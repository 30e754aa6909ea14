#include "capture/binlog/log_snapshot.h"

#include <fmt/core.h>

#include "base/text.h"
#include "capture/binlog/requirements.h"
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

bool has_snapshots(db::mysql::Mysql& database, const TableName& table) {
  return !database
              .query(fmt::format("SELECT 1 FROM information_schema.TABLES WHERE TABLE_SCHEMA = {} AND "
                                 "TABLE_NAME = {} AND ENGINE = 'InnoDB'",
                                 database.literal(table.space), database.literal(table.table)))
              .empty();
}

// Only MariaDB tells where in the log a snapshot stands. MySQL would need a lock that stops the application's
// commits, so its snapshot is taken between two looks at the log's end, and again while those differ.
LogWindow take_snapshot(db::mysql::Mysql& database) {
  constexpr int kMostTries = 20;
  LogWindow window;
  for (int tries = 0; tries < kMostTries && (tries == 0 || window.first != window.last); ++tries) {
    database.execute("COMMIT");
    database.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ");
    window.first = log_end(database);
    database.await_visible({});
    database.execute("START TRANSACTION WITH CONSISTENT SNAPSHOT");
    if (database.is_mariadb()) {
      const db::TextRows status = database.query("SHOW STATUS LIKE 'binlog_snapshot_%'");
      window.first = window.last = parse_log_position(status.at(0)[1] + ":" + status.at(1)[1]);
    } else {
      window.last = log_end(database);
    }
  }
  return window;
}

}  // namespace

VisibilityOf read_beside_log(const SourceContext& context, const TableName& table,
                             const std::function<void()>& read) {
  db::mysql::Mysql& database = mysql_of(context);
  const bool is_consistent = has_snapshots(database, table);
  db::Transaction transaction(database);
  LogWindow window = take_snapshot(database);
  read();
  transaction.commit();
  if (!is_consistent) window.last = log_end(database);
  return [window](const Origin& origin) {
    const db::mysql::FilePosition at = parse_log_position(origin.position);
    if (at < window.first) return Visibility::kSeen;
    return at < window.last ? Visibility::kUnknown : Visibility::kUnseen;
  };
}

}  // namespace tailrace::capture::binlog

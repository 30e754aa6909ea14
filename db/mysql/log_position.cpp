#include "db/mysql/log_position.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/log.h"
#include "base/text.h"
#include "db/mysql/client/errors.h"
#include "db/mysql/client/sessions.h"
#include "db/mysql/database.h"

namespace tailrace::db::mysql {
namespace {

constexpr Duration kLookAgainAfter(2);
constexpr unsigned kSyntaxError = 1064;

FilePosition position_of(const std::string& file, const std::string& offset) {
  return {file.substr(file.rfind('/') + 1), parse_number<std::uint64_t>(offset).value_or(0)};
}

// MariaDB tells up to where the log is committed.
FilePosition committed_end(Mysql& database) {
  const TextRows status = database.query("SHOW STATUS LIKE 'binlog_snapshot_%'");
  return position_of(status.at(0)[1], status.at(1)[1]);
}

// In MySQL, a transaction owns its GTID from when it is logged until it is visible. Without GTIDs, only
// the state of its thread tells.
std::set<std::string> committing(Mysql& database) {
  std::set<std::string> names;
  const auto gtids = database.query("SELECT @@global.gtid_mode, @@global.gtid_owned")[0];
  if (gtids[0] == "ON") {
    for (const std::string_view server : split(gtids[1], ',')) {
      for (const std::string_view part : split(server, ':')) {
        if (part.find('#') != std::string_view::npos) names.emplace(part);
      }
    }
    return names;
  }
  for (const ListedSession& session : sessions_of(database)) {
    const std::string state = lower_case(session.state);
    if (state.find("handler commit") != std::string::npos || state.find("semi-sync ack") != std::string::npos)
      names.insert(session.id);
  }
  return names;
}

}  // namespace

LogStatus log_status(Mysql& database) {
  TextRows status;
  try {
    status = database.query(database.is_mariadb() ? "SHOW MASTER STATUS" : "SHOW BINARY LOG STATUS");
  } catch (const Error& error) {
    if (!has_code(error, kSyntaxError)) throw;
    status = database.query("SHOW MASTER STATUS");  // Before MySQL 8.2.
  }
  if (status.empty()) throw Error(Fault::kOperatorAction, "the binary log is off", "run `tailrace check`");
  return {.end = position_of(status[0][0], status[0][1]),
          .only_databases = status[0][2],
          .ignored_databases = status[0][3]};
}

std::optional<LogWindow> snapshot_at_once(Mysql& database) {
  // The SELECT asks whether committing() would find any.
  const auto take = [&](std::string_view show_end) {
    return database.connection().query_together(fmt::format(
        "COMMIT; {0}; SELECT IF(@@global.gtid_mode = 'ON', @@global.gtid_owned LIKE '%#%', EXISTS (SELECT 1 "
        "FROM "
        "information_schema.PROCESSLIST WHERE STATE LIKE '%handler commit%' OR STATE LIKE '%semi-sync "
        "ACK%')); "
        "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; START TRANSACTION WITH CONSISTENT SNAPSHOT; {0}",
        show_end));
  };
  std::vector<TextRows> results;
  try {
    results = take("SHOW BINARY LOG STATUS");
  } catch (const Error& error) {
    if (!has_code(error, kSyntaxError)) throw;
    results = take("SHOW MASTER STATUS");  // Before MySQL 8.2.
  }
  if (results.at(1).at(0).at(0) != "0") return std::nullopt;
  const auto end_in = [](const TextRows& status) {
    return position_of(status.at(0).at(0), status.at(0).at(1));
  };
  return LogWindow{end_in(results.at(0)), end_in(results.at(2))};
}

bool is_replica(Mysql& database) {
  constexpr unsigned kPrivilegeNeeded = 1227;
  try {
    return !database
                .query(database.is_mariadb()
                           ? "SHOW GLOBAL STATUS WHERE Variable_name = 'Slaves_running' AND Value <> '0'"
                           : "SHOW REPLICA STATUS")
                .empty();
  } catch (const Error& error) {
    if (!has_code(error, kPrivilegeNeeded)) throw;
    return false;
  }
}

// A commit is logged first and becomes visible afterwards. Unless `tx` is a set of MySQL's GTIDs, this waits
// for every one that is logged by now.
void Mysql::await_visible(std::string_view tx) {
  if (is_mariadb_) {
    const FilePosition end = log_end(*this);
    while (committed_end(*this) < end) pause_for(kLookAgainAfter, connection_.stop());
    return;
  }
  if (const std::string_view uuid = tx.substr(0, tx.find(':')); !uuid.empty() && from_hex(uuid)) {
    const std::string question = "SELECT GTID_SUBSET(" + literal(tx) + ", @@global.gtid_executed)";
    while (query(question)[0][0] != "1") pause_for(kLookAgainAfter, connection_.stop());
    return;
  }
  Clock::time_point warn_at = Clock::now() + std::chrono::seconds(5);
  for (std::set<std::string> waiting = committing(*this); !waiting.empty();) {
    if (Clock::now() >= warn_at) {
      const std::string& first = *waiting.begin();
      log::warn("capture waits for the transaction of MySQL's thread " + first.substr(first.find('#') + 1) +
                " to end");
      warn_at += kForever;
    }
    pause_for(kLookAgainAfter, connection_.stop());
    const std::set<std::string> still = committing(*this);
    std::erase_if(waiting, [&](const std::string& name) { return !still.contains(name); });
  }
}

}  // namespace tailrace::db::mysql

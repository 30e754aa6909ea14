#include "db/mysql/online_ddl.h"

#include <fmt/core.h>

#include <algorithm>
#include <future>
#include <optional>

#include "base/text.h"
#include "db/mysql/client/errors.h"
#include "db/mysql/client/sessions.h"
#include "db/triggers.h"

namespace tailrace::db::mysql {
namespace {

constexpr std::chrono::seconds kTryFor(3);

// Returns false if the statement did not get its lock.
bool try_ddl(Mysql& database, const std::string& sql) {
  constexpr unsigned kTimedOut = 1205;
  constexpr unsigned kDeadlock = 1213;
  constexpr unsigned kWithdrawn = 1317;
  try {
    database.execute(sql);
    return true;
  } catch (const Error& error) {
    if (has_code(error, kTimedOut) || has_code(error, kDeadlock) || has_code(error, kWithdrawn)) return false;
    throw;
  }
}

// MariaDB can ask for a lock without queueing for it. A busy table is free only for instants, so it asks
// often.
bool run_without_queueing(Mysql& database, const std::string& sql) {
  for (const Clock::time_point deadline = Clock::now() + kTryFor; Clock::now() < deadline;) {
    if (try_ddl(database, sql)) return true;
    pause_for(std::chrono::microseconds(500), database.connection().stop());
  }
  return false;
}

// MySQL always queues, for a second at least. So we look at who holds the table before we ask, and a second
// connection withdraws the request as soon as a transaction turns up that it could abort.
class QueuedDdl {
 public:
  QueuedDdl(Mysql& database, const TableName& table, std::string sql, bool may_connect_again)
      : database_(database),
        sql_(std::move(sql)),
        id_(database.query("SELECT CONNECTION_ID()")[0][0]),
        holders_sql_(holders_sql(database, table, id_)) {
    if (!may_connect_again) return;
    try {
      watcher_.emplace(database.address(), database.connection().stop());
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the user may be at its limit of connections.
    }
  }

  bool run() { return holders_sql_.empty() ? run_blindly() : run_when_safe(); }

 private:
  // The most delicate of the other sessions that hold the table.
  enum class Holders : std::uint8_t {
    kNone,
    kHarmless,  // A single statement, or a transaction whose first use of the table was a write.
    kReader,    // A transaction that has only read so far.
    kUpgrader,  // A transaction that has read and then written, as the next one will.
  };

  // Empty if the locks are hidden from us.
  static std::string holders_sql(Mysql& database, const TableName& table, const std::string& id) {
    const std::string sql = fmt::format(R"(
        SELECT CASE
          WHEN EXISTS (SELECT 1 FROM performance_schema.events_transactions_current e
                       WHERE e.THREAD_ID = l.OWNER_THREAD_ID AND e.AUTOCOMMIT = 'YES' AND e.STATE = 'ACTIVE') THEN 1
          WHEN NOT MAX(l.LOCK_TYPE LIKE 'SHARED_WRITE%') THEN 2
          WHEN MAX(l.LOCK_TYPE = 'SHARED_READ') THEN 3 ELSE 1 END
        FROM performance_schema.metadata_locks l
        WHERE l.OBJECT_TYPE = 'TABLE' AND l.OBJECT_SCHEMA = {} AND l.OBJECT_NAME = {} AND l.LOCK_STATUS = 'GRANTED'
          AND l.OWNER_THREAD_ID <> PS_THREAD_ID({})
        GROUP BY l.OWNER_THREAD_ID ORDER BY 1 DESC LIMIT 1)",
                                        database.literal(table.space), database.literal(table.table), id);
    return grant_to_see_locks(database).empty() && records_locks(database) ? sql : "";
  }

  // If it does, this query finds its own lock.
  static bool records_locks(Mysql& database) {
    return !database.query("SELECT 1 FROM performance_schema.metadata_locks LIMIT 1").empty();
  }

  Holders holders(Connection& connection) const {
    const TextRows rows = connection.query(holders_sql_);
    return static_cast<Holders>(rows.empty() ? 0 : parse_number<int>(rows[0][0]).value_or(0));
  }

  // A transaction can begin between our look and our request. So we ask only after a while without any that
  // reads and then writes. A table that is never free needs us to queue, which is safe behind harmless
  // holders.
  bool run_when_safe() {
    constexpr Duration kGlance(30);
    constexpr Duration kLull(400);
    const Clock::time_point began = Clock::now();
    Clock::time_point ask_at = began + kGlance;
    Clock::time_point queue_at = began + kLull;
    while (Clock::now() < began + kTryFor) {
      const Holders found = holders(database_.connection());
      const Clock::time_point now = Clock::now();
      if (found != Holders::kNone) ask_at = std::max(ask_at, began + kLull);
      if (found >= Holders::kReader) queue_at = now + kLull;
      if (found == Holders::kUpgrader) ask_at = now + kLull;
      const bool is_safe = now >= (found == Holders::kNone ? ask_at : queue_at);
      if (is_safe && attempt([&] { return holders(*watcher_) >= Holders::kReader; })) return true;
      pause_for(Duration(1), database_.connection().stop());
    }
    return false;
  }

  // Every wait counts as a danger, and each attempt is a small one, so they are few.
  bool run_blindly() {
    const auto is_waiting = [&](const ListedSession& session) {
      return session.id == id_ && session.state == "Waiting for table metadata lock";
    };
    for (const Clock::time_point deadline = Clock::now() + kTryFor; Clock::now() < deadline;) {
      if (attempt([&] { return std::ranges::any_of(sessions_of(*watcher_), is_waiting); })) return true;
      pause_for(Duration(100), database_.connection().stop());
    }
    return false;
  }

  bool attempt(const std::function<bool()>& is_dangerous) {
    if (!watcher_) return try_ddl(database_, sql_);
    std::future<bool> has_run = std::async(std::launch::async, [&] { return try_ddl(database_, sql_); });
    while (has_run.wait_for(std::chrono::microseconds(100)) != std::future_status::ready) {
      if (is_dangerous()) watcher_->execute("KILL QUERY " + id_);
    }
    return has_run.get();
  }

  Mysql& database_;
  std::string sql_;
  std::string id_;
  std::string holders_sql_;
  std::optional<Connection> watcher_;
};

}  // namespace

void run_online_ddl(Mysql& database, const TableName& table, const std::string& sql, bool may_connect_again) {
  const std::string restore = "SET lock_wait_timeout = " + database.query("SELECT @@lock_wait_timeout")[0][0];
  database.execute(fmt::format("SET lock_wait_timeout = {}", database.is_mariadb() ? 0 : 1));
  bool has_run = false;
  try {
    has_run = database.is_mariadb() ? run_without_queueing(database, sql)
                                    : QueuedDdl(database, table, sql, may_connect_again).run();
  } catch (const Error&) {
    database.execute(restore);
    throw;
  }
  database.execute(restore);
  if (!has_run) throw table_is_busy();
}

std::string grant_to_see_locks(Mysql& database) {
  if (database.is_mariadb()) return {};
  const Grants grants = database.grants();
  const auto may_read = [&](const char* table) {
    return grants.has("SELECT", {"performance_schema", table});
  };
  if (may_read("metadata_locks") && may_read("events_transactions_current")) return {};
  return grants.statement({"SELECT"}, {"performance_schema", ""});
}

}  // namespace tailrace::db::mysql

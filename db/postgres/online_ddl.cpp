#include "db/postgres/online_ddl.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "db/triggers.h"

namespace tailrace::db::postgres {
namespace {

// The locks in our way: each one's transaction, whether it is one of maintenance, and its table.
constexpr const char* kLocksInTheWay = R"(
    SELECT virtualtransaction, mode = 'ShareUpdateExclusiveLock', relation::regclass FROM pg_locks
    WHERE locktype = 'relation' AND granted AND pid IS DISTINCT FROM pg_backend_pid() AND mode <> 'SIReadLock'
      AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
      AND relation = ANY ($1::oid[] || array(SELECT relid::oid FROM unnest($1::oid[]) id, pg_partition_tree(id)))
      AND ($2::bool OR mode NOT IN ('AccessShareLock', 'RowShareLock')))";

class OnlineDdl {
 public:
  OnlineDdl(Postgres& database, const std::vector<std::string>& table_ids, TableLock lock)
      : connection_(database.connection()), ids_(array_literal(table_ids)), lock_(lock) {}

  bool run(const std::string& sql) {
    constexpr Duration kShortestWait(50);
    constexpr Duration kLongestWait(1000);
    while (Clock::now() < deadline_) {
      const Clock::time_point began = Clock::now();
      if (!outlast_holders()) return false;
      // Those that have come since will take about as long.
      const auto took = std::chrono::duration_cast<Duration>(Clock::now() - began);
      if (attempt(sql, std::min(kLongestWait, kShortestWait + (2 * took)))) return true;
      pause_for(kShortestWait, connection_.stop());
    }
    return false;
  }

 private:
  Result locks() {
    return connection_.run(kLocksInTheWay, {ids_, lock_ == TableLock::kAgainstAll ? "t" : "f"});
  }

  // Waits, outside the queue, for the end of the transactions that are in the way now.
  bool outlast_holders() {
    std::set<std::string> awaited;
    const Result first = locks();
    for (int row = 0; row < first.rows(); ++row) {
      awaited.insert(first.text(row, 0));
      if (first.flag(row, 1)) cancel_autovacuum(first.text(row, 2));
    }
    while (!awaited.empty()) {
      if (Clock::now() >= deadline_) return false;
      pause_for(Duration(10), connection_.stop());
      const Result now = locks();
      std::set<std::string> left;
      for (int row = 0; row < now.rows(); ++row) {
        if (awaited.contains(now.text(row, 0))) left.insert(now.text(row, 0));
      }
      awaited = std::move(left);
    }
    return true;
  }

  // Autovacuum gives way only to one who has queued for a second. No read or write waits for this mode.
  void cancel_autovacuum(const std::string& table) {
    if (Clock::now() >= deadline_) return;
    try_locking(fmt::format(
        "SET LOCAL lock_timeout = '2s'; LOCK TABLE ONLY {} IN SHARE UPDATE EXCLUSIVE MODE", table));
  }

  // Holding a partitioned table drains the transactions that go through it. A partition that is used directly
  // is taken only if it is free.
  bool attempt(const std::string& sql, Duration patience) {
    const Result tables = connection_.run(
        "SELECT oid::regclass, relkind = 'p' FROM pg_class WHERE oid = ANY ($1::oid[])", {ids_});
    std::string first = fmt::format("SET LOCAL lock_timeout = {}; ", patience.count());
    if (tables.rows() > 1 || (tables.rows() == 1 && tables.flag(0, 1))) {
      first += fmt::format("LOCK TABLE ONLY {} IN {} MODE; SET LOCAL lock_timeout = 1; ", tables.text(0, 0),
                           lock_ == TableLock::kAgainstAll ? "ACCESS EXCLUSIVE" : "SHARE ROW EXCLUSIVE");
    }
    return try_locking(first + sql);
  }

  bool try_locking(const std::string& sql) {
    try {
      connection_.run(sql);
      return true;
    } catch (const Error& error) {
      if (has_state(error, "55P03") || has_state(error, "40P01")) return false;
      throw;
    }
  }

  Connection& connection_;
  std::string ids_;
  TableLock lock_;
  Clock::time_point deadline_ = Clock::now() + std::chrono::seconds(3);
};

}  // namespace

void run_online_ddl(Postgres& database, const std::vector<std::string>& table_ids, TableLock lock,
                    const std::string& sql) {
  if (!OnlineDdl(database, table_ids, lock).run(sql)) throw table_is_busy();
}

}  // namespace tailrace::db::postgres

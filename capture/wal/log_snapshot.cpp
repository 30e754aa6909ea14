#include "capture/wal/log_snapshot.h"

#include "base/text.h"
#include "db/postgres/database.h"

namespace tailrace::capture::wal {

OpenWriters open_writers(db::postgres::Connection& connection, const std::vector<Table*>& tables) {
  std::vector<std::string> ids;
  ids.reserve(tables.size());
  for (const Table* table : tables) ids.push_back(std::to_string(table->plan.info.id));
  const db::postgres::Result found = connection.run(R"(
      WITH RECURSIVE locks AS MATERIALIZED (SELECT * FROM pg_locks WHERE granted),
      below (root, id) AS (SELECT id, id FROM unnest($1::oid[]) id
                           UNION SELECT root, inhrelid FROM pg_inherits JOIN below ON inhparent = id)
      SELECT DISTINCT root, own.transactionid::text
      FROM locks held JOIN locks own USING (virtualtransaction) JOIN below ON id = held.relation
      WHERE held.mode = 'RowExclusiveLock' AND own.locktype = 'transactionid' AND own.mode = 'ExclusiveLock'
        AND held.database = (SELECT oid FROM pg_database WHERE datname = current_database()))",
                                                    {db::postgres::array_literal(ids)});
  OpenWriters writers;
  for (int row = 0; row < found.rows(); ++row) writers[found.oid(row, 0)].push_back(found.oid(row, 1));
  return writers;
}

void await_commits(std::vector<db::postgres::Xid> commits, db::Database& database) {
  db::postgres::Connection& connection = dynamic_cast<db::postgres::Postgres&>(database).connection();
  while (!commits.empty()) {
    const db::postgres::Snapshot snapshot = db::postgres::Snapshot::take(connection);
    std::erase_if(commits, [&](db::postgres::Xid xid) { return snapshot.has_ended(xid); });
    if (!commits.empty()) pause_for(Duration(2), connection.stop());
  }
}

LogTie read_beside_log(db::Database& database, const TableName& /*table*/,
                       const std::function<void()>& read) {
  using db::postgres::Xid;
  db::postgres::Connection& connection = dynamic_cast<db::postgres::Postgres&>(database).connection();
  db::Transaction transaction(database);
  connection.run("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ");
  const db::postgres::Result taken = connection.run(
      "SELECT pg_current_snapshot(), pg_snapshot_xmin(pg_current_snapshot()), pg_is_in_recovery()");
  read();
  // The snapshot is older than the read's lock. To it, a table that was rewritten in between looks empty.
  const db::postgres::Result rewritten = connection.run(
      "SELECT FROM pg_locks l JOIN pg_class c ON c.oid = l.relation WHERE l.pid = pg_backend_pid() "
      "AND c.relkind = 'r' AND c.relfilenode NOT IN (0, pg_relation_filenode(c.oid))");
  if (rewritten.rows() > 0) throw Error(Fault::kTransient, "the table was rewritten just now");
  transaction.commit();

  const auto oldest = static_cast<Xid>(parse_number<std::uint64_t>(taken.text(0, 1)).value_or(0));
  const auto visibility = [snapshot = db::postgres::Snapshot(taken.text(0, 0)), oldest,
                           is_standby = taken.flag(0, 2)](const Origin& origin) {
    const Xid xid = parse_number<Xid>(origin.tx).value_or(0);
    if (!snapshot.has_ended(xid)) return Visibility::kUnseen;
    // A standby does not list the transactions that were running, but only tells the oldest.
    return is_standby && static_cast<std::int32_t>(xid - oldest) >= 0 ? Visibility::kUnknown
                                                                      : Visibility::kSeen;
  };
  return {.visibility = visibility};
}

}  // namespace tailrace::capture::wal

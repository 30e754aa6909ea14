#include "capture/wal/log_snapshot.h"

#include "base/text.h"
#include "capture/wal/requirements.h"
#include "db/postgres/snapshot.h"

namespace tailrace::capture::wal {

VisibilityOf read_beside_log(const SourceContext& context, const std::function<void()>& read) {
  using db::postgres::Xid;
  db::postgres::Connection& connection = connection_of(context);
  db::Transaction transaction(context.database);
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
  return [snapshot = db::postgres::Snapshot(taken.text(0, 0)), oldest,
          is_standby = taken.flag(0, 2)](const Origin& origin) {
    const Xid xid = parse_number<Xid>(origin.tx).value_or(0);
    if (!snapshot.has_ended(xid)) return Visibility::kUnseen;
    // A standby does not list the transactions that were running, but only tells the oldest.
    return is_standby && static_cast<std::int32_t>(xid - oldest) >= 0 ? Visibility::kUnknown
                                                                      : Visibility::kSeen;
  };
}

}  // namespace tailrace::capture::wal

#include "capture/wal/log_flush.h"

namespace tailrace::capture::wal {

void flush_log(db::postgres::Connection& connection) {
  const bool may_log = !connection.is_pooled() && connection
                                                      .run(R"(
      SELECT bool_and(has_function_privilege(oid, 'EXECUTE')) FROM pg_proc
      WHERE proname = 'pg_logical_emit_message' AND pronamespace = 'pg_catalog'::regnamespace)")
                                                      .flag(0, 0);
  // A commit waits for the flush only if its transaction has logged something. The message is rolled back, so
  // no reader of the log gets it.
  connection.run(may_log
                     ? "BEGIN; SET LOCAL synchronous_commit = local; SAVEPOINT flush; "
                       "SELECT pg_logical_emit_message(true, 'tailrace', ''::text); ROLLBACK TO flush; COMMIT"
                     : "SELECT pg_current_xact_id()");
}

}  // namespace tailrace::capture::wal

#include "capture/wal/standby.h"

#include <fmt/core.h>

#include "base/text.h"

namespace tailrace::capture::wal {

bool is_standby(db::postgres::Connection& connection) {
  return connection.run("SELECT pg_is_in_recovery()").flag(0, 0);
}

Lsn log_end(db::postgres::Connection& connection) {
  return Lsn::parse(connection.run(fmt::format("SELECT {}", kLogEnd)).text(0, 0));
}

// A snapshot ends after the last transaction that has ended, and age() counts from the next to begin.
std::int64_t next_transaction_id(db::postgres::Connection& connection) {
  return connection
      .run("SELECT xmax::text::bigint + age(xmax::xid) FROM pg_snapshot_xmax(pg_current_snapshot()) xmax")
      .number(0, 0);
}

std::optional<db::postgres::Xid> oldest_open_before(db::postgres::Connection& connection,
                                                    std::int64_t transaction_id) {
  const db::postgres::Result found = connection.run(R"(
      SELECT id FROM (SELECT generate_series(pg_snapshot_xmin(pg_current_snapshot())::text::bigint, $1::bigint - 1)) ids (id)
      WHERE pg_xact_status(id::text::xid8) = 'in progress' LIMIT 1)",
                                                    {std::to_string(transaction_id)});
  return found.rows() == 0 ? std::nullopt : std::optional(found.oid(0, 0));
}

void check_same_server(db::postgres::Connection& one, db::postgres::Connection& other) {
  const std::string query = "SELECT pg_postmaster_start_time()";
  if (one.run(query).text(0, 0) == other.run(query).text(0, 0)) return;
  throw Error(Fault::kTransient, "two connections have reached different servers",
              "if this lasts, give a url that always leads to the same server");
}

// Each line of the history has an ancestor, the position at which it was left, and the reason.
std::optional<Lsn> fork_from(db::postgres::Connection& replication, std::string_view earlier,
                             std::string_view present) {
  if (present == "1") return std::nullopt;  // The first timeline has no history.
  const std::string history = replication.run(fmt::format("TIMELINE_HISTORY {}", present)).text(0, 1);
  for (const std::string_view line : split(history, '\n')) {
    const std::vector<std::string_view> fields = split(line, '\t');
    if (fields.size() > 1 && fields[0] == earlier) return Lsn::parse(fields[1]);
  }
  return std::nullopt;
}

}  // namespace tailrace::capture::wal

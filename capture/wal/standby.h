#pragma once

#include <cstdint>
#include <optional>

#include "capture/wal/lsn.h"
#include "db/postgres/connection.h"
#include "db/postgres/snapshot.h"

// What differs on a standby, and after its promotion.
namespace tailrace::capture::wal {

// The first versions of PostgreSQL with each feature, as server_version() gives them.
constexpr int kDecodesOnStandby = 16'00'00;
constexpr int kHasFailoverSlots = 17'00'00;

// SQL for the position up to which the server can decode its log.
constexpr std::string_view kLogEnd =
    "CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_flush_lsn() END";

[[nodiscard]] bool is_standby(db::postgres::Connection& connection);
[[nodiscard]] Lsn log_end(db::postgres::Connection& connection);

// A standby shows neither the locks of its primary's transactions nor a list of them. These two find out
// whether those that have written so far are still open.
[[nodiscard]] std::int64_t next_transaction_id(db::postgres::Connection& connection);
[[nodiscard]] std::optional<db::postgres::Xid> oldest_open_before(db::postgres::Connection& connection,
                                                                  std::int64_t transaction_id);

// Throws a transient fault if a url with several hosts has led the two connections to different servers.
void check_same_server(db::postgres::Connection& one, db::postgres::Connection& other);

// Where the timeline `present` has left the timeline `earlier`. Nothing unless it descends from that.
[[nodiscard]] std::optional<Lsn> fork_from(db::postgres::Connection& replication, std::string_view earlier,
                                           std::string_view present);

}  // namespace tailrace::capture::wal

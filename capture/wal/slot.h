#pragma once

#include <string>

#include "capture/strategy.h"
#include "capture/wal/lsn.h"
#include "capture/wal/objects.h"
#include "db/postgres/connection.h"

namespace tailrace::capture::wal {

// The metadata entry that holds the position up to which the log is in the stream.
constexpr std::string_view kPositionKey = "wal/position";

// The entries that hold the positions up to which the log must be read as text, and not in ranges.
constexpr std::string_view kTextUntilKey = "wal/text_until";
constexpr std::string_view kStreamUntilKey = "wal/stream_until";

[[nodiscard]] Lsn durable_position(const stream::Stream& stream);

// Stores the present end of the log under one of those two keys.
void mark_unread_log(const Context& context, std::string_view key);
// Whether the durable position is before that.
[[nodiscard]] bool is_in_marked_log(const stream::Stream& stream, std::string_view key);

// Stores the last transaction that was decoded, in the batch that has its position. Does nothing for one that
// ends at position 0.
void save_last_commit(ReportBatch& batch, Lsn end, Instant time);

// Makes sure that the slot holds the log from the durable position on. If it does not, or is
// missing, or holds another log than the one that was read, the position moves to where a slot does. Returns
// a token that changes at each such gap.
//
// `replication` is a replication connection, and `objects` the result of Publication::claim().
std::string secure_slot(const Context& context, db::postgres::Connection& replication,
                        const ObjectFacts& objects);

void drop_slot(db::postgres::Connection& connection, const std::string& name);

}  // namespace tailrace::capture::wal

#pragma once

#include "capture/strategy.h"

namespace tailrace::capture {

// Takes the table's scan one chunk further, and ends it after the last. Returns false if it has to wait.
//
// Each chunk is one short read in the source's key order, stored together with its last key. So a scan
// holds no snapshot for long, runs beside the table's strategy, and goes on after a restart.
bool scan_chunk(const Context& context, Strategy& strategy, Table& table);

// Throws if a row has NULL in its key, or the key of another.
void verify_key(db::Database& database, const Table& table);

// The same as scan_chunk() in one step and from one snapshot, as a reset and then every row.
bool scan_whole(const Context& context, Table& table);

// These three are steps that every kind of scan has.
// A read that waited for a lock would hold up every other table of the source.
[[nodiscard]] bool must_wait_for_lock(const Context& context, Table& table);
void show_progress(const Context& context, const Table& table);
// Deletes the rows that were not reported since the scan began.
void end_scan(const Context& context, Table& table, Deletes deletes);

}  // namespace tailrace::capture

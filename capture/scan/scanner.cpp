#include "capture/scan/scanner.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "capture/scan/inferred_deletes.h"
#include "model/row_id.h"

namespace tailrace::capture {
namespace {

constexpr std::size_t kChunkBytes = std::size_t{6} << 20U;
constexpr std::size_t kMostChunkRows = 50'000;
constexpr int kRestPerFailedRead = 10;

// Returns whether the table has no rows past the chunk.
bool fill(const Context& context, const Table& table, Chunk& chunk) {
  const std::size_t limit = std::min(table.scan.chunk_rows, context.rate_limiter.burst());
  const Clock::time_point began = Clock::now();
  std::string key;
  bool has_room = true;
  context.database.reader(table.plan.info, *table.schema)
      ->read_page({.after = table.progress.after, .limit = limit}, [&](std::string_view row) {
        table.key_of(row, key);
        if (chunk.rows() > 0 && key == chunk.last_key())
          throw table.repeated_key(table.schema->describe_key(key));
        chunk.add(key, row);
        return has_room = chunk.bytes() < 2 * kChunkBytes;
      });
  confirm_hiding(context.database, table.plan);
  context.rate_limiter.spend(chunk.rows(), began);
  return has_room && chunk.rows() < limit;
}

// Returns the table's state once all that was reported is durable.
stream::TableState finish(const Context& context, Table& table) {
  table.progress.scan_state.apply(ScanEvent::kFinish);
  table.progress.after.clear();
  table.progress.scanned_at = wall_clock();
  if (!table.progress.owes_scan()) table.progress.has_stated_deletes = false;
  table.progress.save(context.builder, table.schema->table_id);
  context.builder.sync();
  table.begin_rest();
  if (table.has_fresh_scan()) table.whole_at = table.scan.began_at;

  log::show_progress({});
  const stream::TableState state = context.stream.catalog().table(table.schema->table_id);
  if (state.held_deletes == 0) accept_selection(table, context.builder);
  if (state.scans_begun == (is_numbered(*table.stored) ? 2U : 1U)) {  // Without a key, each begins twice.
    log::info(fmt::format("source \"{}\": table {}: first load read, {} rows", context.source.name,
                          table.plan.name.text(), state.rows()));
  }
  return state;
}

// Leaves the transaction open in the batch builder.
void report_all_rows(const Context& context, Table& table) {
  const Origin origin{.time = wall_clock(), .scan = true};
  context.builder.batch().origin(origin);
  context.builder.batch().reset(table.schema->id);
  const std::size_t burst = std::min(context.rate_limiter.burst(), kMostChunkRows);
  Clock::time_point began = Clock::now();
  std::string key;
  table.scan.rows = table.scan.left_out = 0;
  context.database.reader(table.plan.info, *table.schema)->read_where({}, [&](std::string_view row) {
    if (context.builder.spill_if_full()) context.builder.batch().origin(origin);
    table.key_of(row, key);
    context.builder.batch().row(table.schema->id, key, row);
    if (++table.scan.rows % burst == 0) {
      show_progress(context, table);
      context.rate_limiter.spend(burst, began);
      pause_for(context.rate_limiter.ready_at() - Clock::now(), context.stop);
      began = Clock::now();
    }
    return true;
  });
  confirm_hiding(context.database, table.plan);
  context.builder.run_transformer();
  context.rate_limiter.spend(table.scan.rows % burst, began);
}

}  // namespace

bool must_wait_for_lock(const Context& context, Table& table) {
  constexpr Duration kAskEvery(500);
  std::optional<Clock::time_point>& locked_at = table.scan.locked_at;
  if (locked_at && Clock::now() < *locked_at + kAskEvery) return true;
  if (!context.database.is_locked(table.plan.info)) {
    locked_at.reset();
    return false;
  }
  const bool was_locked = locked_at.has_value();
  locked_at = Clock::now();
  if (!was_locked) {
    log::warn(fmt::format("source \"{}\": table {}: its scan waits for a lock", context.source.name,
                          table.plan.name.text()));
  }
  return true;
}

void show_progress(const Context& context, const Table& table) {
  const std::uint64_t estimate = table.plan.info.estimated_rows;
  log::show_progress(fmt::format("{}: scanning {}: {} rows{}", context.source.name, table.plan.name.text(),
                                 table.scan.rows,
                                 estimate > table.scan.rows ? fmt::format(" of about {}", estimate) : ""));
}

void end_scan(const Context& context, Table& table, Deletes deletes) {
  if (!table.progress.partitions.empty()) {  // One may have gone since the catalog was read.
    const std::optional<db::TableInfo> now = context.database.find_table(table.plan.name);
    if (now && now->id == table.plan.info.id)
      notice_dropped_partitions(table, now->partitions, context.builder);
  }
  context.builder.batch().origin({.time = wall_clock(), .scan = true});
  context.builder.batch().scan_end(
      table.schema->id, deletes == Deletes::kTrusted ? DeleteLimit() : scan_limit(table, context.stream));
  const stream::TableState state = finish(context, table);
  if (state.held_deletes > 0)
    table.trouble = stream::DeletesHeld("the scan found", state.held_deletes, state.rows_before_scan);
}

// Reading "past the last key" would skip a key's twin, and in some engines a NULL key, without a trace.
void verify_key(db::Database& database, const Table& table) {
  const std::vector<std::string> names = table.schema->key_names();
  if (names.empty()) return;
  const std::string from = database.from(table.plan.info) + " t";
  if (table.plan.info.any_nullable(names)) {
    std::vector<std::string> tests;
    tests.reserve(names.size());
    for (const std::string& name : names) tests.push_back(fmt::format("t.{} IS NULL", database.quote(name)));
    if (!database.query_first(1, fmt::format("SELECT 1 FROM {} WHERE {}", from, join(tests, " OR ")))
             .empty()) {
      throw table.null_key();
    }
  }
  if (table.plan.info.is_unique(names, false)) return;
  const db::TextRows twins =
      database.query_first(1, fmt::format("SELECT {0} FROM {1} GROUP BY {0} HAVING count(*) > 1",
                                          database.quote_all(names, "t."), from));
  if (!twins.empty()) throw table.repeated_key(fmt::format("({})", join(twins[0])));
}

bool scan_chunk(const Context& context, Strategy& strategy, Table& table) {
  if (must_wait_for_lock(context, table)) return false;
  // A scan that has read nothing yet can serve a rescan that was requested since it began. It must begin
  // again for that, so that the keys which were reported meanwhile do not count as seen.
  if (table.progress.owes_scan() && table.progress.after.empty()) table.begin_scan(context.builder);
  db::Database& database = context.database;
  Chunk chunk;
  bool is_last = false;
  bool in_strategy = false;  // Faults of the strategy are the source's, not this table's.
  try {
    if (!table.scan.prepared) {
      verify_key(database, table);
      strategy.prepare_scan(table);
      table.scan.prepared = true;
    }
    in_strategy = true;
    const bool accepted = strategy.read_chunk(table, chunk, [&] {
      in_strategy = false;
      is_last = fill(context, table, chunk);
      in_strategy = true;
    });
    if (!accepted) return false;
  } catch (const Error& error) {
    if (in_strategy) throw;
    table.scan.prepared = false;
    table.fail(error);
    return false;
  }
  table.trouble.reset();
  table.retry_at = {};
  if (table.progress.after.empty()) table.record_first_chunk();

  if (chunk.rows() > 0) {
    table.progress.after = chunk.last_key();
    table.scan.rows += chunk.rows();
    table.scan.chunk_rows =
        std::clamp<std::size_t>(kChunkBytes * chunk.rows() / chunk.bytes(), 1, kMostChunkRows);
    context.builder.batch().origin({.time = wall_clock(), .scan = true});
    chunk.report(table.schema->id, context.builder.batch());
    table.progress.save(context.builder, table.schema->table_id);
    context.builder.flush();
    show_progress(context, table);
  }
  if (is_last && table.is_live()) end_scan(context, table, Deletes::kGuarded);
  return true;
}

bool scan_whole(const Context& context, Table& table) {
  if (must_wait_for_lock(context, table)) return false;
  context.builder.sync();
  const std::uint64_t before = context.stream.catalog().table(table.schema->table_id).rows();
  const Clock::time_point began = Clock::now();
  try {
    verify_key(context.database, table);
    report_all_rows(context, table);
    const std::uint64_t gone = before - std::min(before, table.scan.rows - table.scan.left_out);
    if (!scan_limit(table, context.stream).allows(gone, before))
      throw stream::DeletesHeld("the scan found", gone, before);
  } catch (const Error& error) {
    context.builder.abandon();
    table.fail(error);
    // Each try reads the whole table again.
    table.retry_at = std::max(table.retry_at, Clock::now() + (kRestPerFailedRead * (Clock::now() - began)));
    return false;
  }
  table.trouble.reset();
  table.record_first_chunk();
  finish(context, table);
  return true;
}

}  // namespace tailrace::capture

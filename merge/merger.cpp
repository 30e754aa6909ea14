#include "merge/merger.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/system.h"
#include "stream/index/suspect_keys.h"
#include "stream/index/upgrader.h"

namespace tailrace::merge {

using stream::Checkpoint;
using stream::RowIndex;
using stream::Scan;
using stream::Spool;

Merger::Merger(stream::Stream& stream, Reread reread, std::stop_token stop, MergeSettings settings)
    : stream_(stream), reread_(std::move(reread)), stop_(std::move(stop)), settings_(std::move(settings)) {}

void Merger::recover() {
  stream_.spool().drop_unsealed();
  drain_spool();
}

void Merger::merge(const ReportBatch& batch) {
  Spool& spool = stream_.spool();
  if (batch.cancels_open()) {
    spool.drop_unsealed();
    return;
  }
  if (batch.is_open() || spool.is_filling()) {
    spool.add(batch.bytes());
    if (batch.is_open()) return;
    spool.seal();
  } else {
    const Reports reports = Reports::decode(batch.bytes());
    Checkpoint checkpoint(stream_, settings_.now());
    const std::size_t done = step(reports, 0, checkpoint);
    if (done == reports.items.size()) {
      checkpoint.commit(true);
      return;
    }
    // A few reports can make many bytes of events. The rest becomes a sealed spool in the same write.
    Spool::put_part(checkpoint.batch(), 0, batch.bytes());
    Spool::advance(checkpoint.batch(), {.parts = 1, .part = 0, .report = done});
    checkpoint.commit(false);
  }
  drain_spool();
}

void Merger::drain_spool() {
  Spool::Progress progress = stream_.spool().progress().value_or(Spool::Progress{});
  while (progress.part < progress.parts) {
    const std::string part = stream_.spool().part(progress.part);
    const Reports reports = Reports::decode(part);
    for (const std::uint64_t current = progress.part; progress.part == current;) {
      check_stop(stop_);
      Checkpoint checkpoint(stream_, settings_.now());
      progress.report = step(reports, progress.report, checkpoint);
      if (progress.report == reports.items.size()) progress = {.parts = progress.parts, .part = current + 1};
      Spool::advance(checkpoint.batch(), progress);
      checkpoint.commit(progress.part == progress.parts);
    }
  }
}

// Puts as much into `checkpoint` as fits, and returns the first report that is still to do. A table-wide
// report reads the stored index, so it shares a checkpoint with no other rows.
std::size_t Merger::step(const Reports& reports, std::size_t from, Checkpoint& checkpoint) {
  const std::span<const Report> rest = std::span(reports.items).subspan(from);
  if (rest.empty()) return from;
  std::size_t done = 0;
  if (rest[0].is_table_wide()) {
    if (!apply_to_table(rest[0], reports.origins[rest[0].origin], checkpoint)) return from;
    done = 1;
  } else {
    const std::span<const Report> run(rest.begin(), std::ranges::find_if(rest, &Report::is_table_wide));
    done = Labeller(stream_, reread_, checkpoint)
               .label(run, reports.origins, room_for(run.size(), settings_.checkpoint_bytes));
  }
  for (; done < rest.size() && rest[done].kind == ReportKind::kMetadata; ++done) {
    checkpoint.set_metadata(rest[done].key, rest[done].row);
  }
  return from + done;
}

// Returns false if the report needs another checkpoint. Doing it again from the start is harmless.
bool Merger::apply_to_table(const Report& report, const Origin& origin, Checkpoint& checkpoint) {
  const Schema& schema = stream_.catalog().schema(report.schema);
  Gate gate(stream_.catalog(), checkpoint, schema);
  if (report.kind == ReportKind::kTruncate) {
    gate.clear();
    return delete_rows(schema, origin, false, checkpoint);
  }
  if (report.kind == ReportKind::kScanEnd) return end_scan(schema, report, origin, checkpoint);

  stream::TableState& state = checkpoint.table(schema.table_id);
  const auto reset = [&] {
    checkpoint.add(schema, origin, {.label = Label::kReset, .schema = schema.id});
    checkpoint.erase_entries(schema.table_id);
    state.scan = Scan::kNone;
    state.held_deletes = 0;
  };
  if (report.kind == ReportKind::kReset) {
    reset();
    gate.clear_for_reload();
    state.is_complete = true;
    return true;
  }
  require(report.kind == ReportKind::kScanBegin);
  stream::settle_suspect_keys(stream_, schema.table_id, checkpoint);
  const SchemaId last = state.scanned_as;
  state.scanned_as = schema.id;
  if (last != 0) {
    const Schema& before = stream_.catalog().schema(last);
    const bool has_new_key = before.key_signature() != schema.key_signature();
    if (has_new_key && state.rows() > 0) reset();
    if (has_new_key || before.source_key != schema.source_key || before.shard != schema.shard) gate.clear();
    if (has_new_key || before.fingerprints != schema.fingerprints) state.is_complete = false;
  }
  if (state.scan == Scan::kAgain)
    RowIndex::forget_seen(checkpoint.batch(), {schema.table_id, state.scans_begun});
  // New rows that came with a mass delete, held or not yet found, must not make that delete look smaller.
  if (state.held_deletes == 0 && state.scan != Scan::kAgain) state.rows_before_scan = state.rows();
  state.scan = state.rows() == 0 ? Scan::kFirst : Scan::kAgain;
  state.missed_rows = false;
  ++state.scans_begun;
  return true;
}

bool Merger::end_scan(const Schema& schema, const Report& report, const Origin& origin,
                      Checkpoint& checkpoint) {
  stream::TableState& state = checkpoint.table(schema.table_id);
  const stream::ScanId scan{schema.table_id, state.scans_begun};
  state.held_deletes = 0;
  const bool is_deleting = !next_to_delete_.empty();  // An earlier checkpoint has passed max_deletes.
  if (!is_deleting) {
    const bool has_released_all =
        Gate(stream_.catalog(), checkpoint, schema).release_unseen(settings_.checkpoint_bytes / 4);
    if (!has_released_all) return false;
  }
  if (state.scan == Scan::kAgain) {
    std::uint64_t unseen = 0;
    if (!is_deleting) {
      stream_.index().each_unseen(scan, {},
                                  [&](std::string_view, const stream::Entry&) { return ++unseen > 0; });
    }
    if (!report.max_deletes.allows(unseen, state.rows_before_scan)) {
      state.held_deletes = unseen;
    } else if (!delete_rows(schema, origin, true, checkpoint)) {
      return false;
    }
    RowIndex::forget_seen(checkpoint.batch(), scan);
  }
  state.scan = Scan::kNone;
  state.is_complete = true;
  return true;
}

// Gives a computed key whose row is gone to a row that has waited for it. Returns false if none has.
bool Merger::hand_on(const Schema& schema, const Origin& origin, std::string_view key,
                     std::string_view before, Checkpoint& checkpoint) {
  const std::optional<std::string> heir = Gate(stream_.catalog(), checkpoint, schema).vacate(key);
  if (!heir) return false;
  RowIndex::mark_seen(checkpoint.batch(), {schema.table_id, checkpoint.table(schema.table_id).scans_begun},
                      key, key);
  std::array<std::string, 2> scratch;
  if (schema.compared_part(before, scratch[0]) == schema.compared_part(*heir, scratch[1])) return true;
  checkpoint.add(
      schema, origin,
      {.label = Label::kChanged, .schema = schema.id, .key = key, .before = before, .after = *heir});
  checkpoint.put_entry(schema.table_id, key,
                       {.form = stream::Entry::Form::kRow, .schema = schema.id, .bytes = *heir});
  return true;
}

bool Merger::delete_rows(const Schema& schema, const Origin& origin, bool only_unseen,
                         Checkpoint& checkpoint) {
  const std::string from = std::exchange(next_to_delete_, {});
  bool is_first = true;
  stream::Upgrader upgrader(stream_.catalog());
  const auto erase = [&](std::string_view key, const stream::Entry& entry) {
    // Each checkpoint takes at least one row, so that the deletion ends however large the rows are.
    if (!is_first && checkpoint.bytes() >= settings_.checkpoint_bytes / 4) {
      next_to_delete_ = key;
      return false;
    }
    is_first = false;
    const std::string_view before = upgrader.upgrade(entry.row(), entry.schema, schema);
    if (only_unseen && !schema.source_key.empty()) {
      const bool has_successor = hand_on(schema, origin, key, before, checkpoint);
      if (has_successor) return true;
    }
    checkpoint.add(schema, origin,
                   {.label = Label::kDeleted, .schema = schema.id, .key = key, .before = before});
    if (schema.key.empty()) {
      checkpoint.put_unlogged_entry(schema.table_id, key, {});
    } else {
      checkpoint.put_entry(schema.table_id, key, {});
    }
    return true;
  };
  if (only_unseen) {
    stream_.index().each_unseen({schema.table_id, checkpoint.table(schema.table_id).scans_begun}, from,
                                erase);
  } else {
    stream_.index().each(schema.table_id, from, erase);
  }
  return next_to_delete_.empty();
}

}  // namespace tailrace::merge

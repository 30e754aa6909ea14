#include "capture/scan/table_scan.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"

namespace tailrace::capture {

TableScan::~TableScan() {
  for (const Pending& each : reads_) each.read->abandon();
}

std::shared_ptr<Read> TableScan::begin_read(ReadTerms terms) {
  reads_.push_back(
      {.read = make_read(std::move(terms)), .changes = context_.capture.pending.watch(*table_.schema)});
  return reads_.back().read;
}

std::size_t TableScan::bytes() const {
  if (!reads_.empty() && reads_.front().read->is_slow()) return 0;
  std::size_t sum = 0;
  for (const Pending& each : reads_) sum += each.read->bytes();
  return sum;
}

bool TableScan::collect() {
  bool has_more = false;
  for (Pending& each : reads_) {
    if (!each.read->is_done()) break;
    has_more = has_more || !each.is_collected;
    each.is_collected = true;
  }
  return has_more;
}

ScanStep TableScan::report() {
  if (reads_.empty()) return ScanStep::kWaits;
  const Pending first = reads_.front();
  const Table& as_read = first.read->table();
  if (first.changes->has_all() || as_read.schema->id != table_.schema->id) return ScanStep::kDiscarded;
  if (!first.is_collected) return ScanStep::kWaits;
  try {
    first.read->throw_if_failed();
  } catch (const Error& error) {
    // What failed under the old shape says nothing of the new one.
    if (!is_same_definition(as_read.plan.info, table_.plan.info)) return ScanStep::kDiscarded;
    return fail(*first.read, error);
  }
  if (first.read->found_lock()) {
    note_lock();
    return ScanStep::kDiscarded;
  }
  table_.scan.locked_at.reset();
  return report_read(*first.read, *first.changes);
}

void TableScan::note_lock() {
  if (!table_.scan.locked_at) {
    log::warn(fmt::format("source \"{}\": table {}: its scan waits for a lock", context_.capture.source.name,
                          table_.plan.name.text()));
  }
  table_.scan.locked_at = Clock::now();
}

// Each try reads the whole table again.
Clock::duration TableScan::rest_after_failure(const Read& read) const {
  constexpr int kRestPerFailedRead = 10;
  return kRestPerFailedRead * read.took();
}

ScanStep TableScan::fail(const Read& read, const Error& error) {
  table_.scan.prepared = table_.scan.has_verified_key = false;
  table_.fail(error);
  table_.retry_at = std::max(table_.retry_at, Clock::now() + rest_after_failure(read));
  return ScanStep::kDiscarded;
}

void TableScan::recover() {
  table_.trouble.reset();
  table_.retry_at = {};
  if (table_.progress.after.empty()) table_.record_first_chunk();
}

void finish_scan(BatchBuilder& builder, Table& table) {
  table.progress.scan_state.apply(ScanEvent::kFinish);
  table.progress.after.clear();
  table.progress.scanned_at = wall_clock();
  if (!table.progress.owes_scan()) table.progress.has_stated_deletes = false;
  table.progress.save(builder, table.schema->table_id);
  builder.flush();
}

}  // namespace tailrace::capture

#include "capture/scan/table_scan.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"

namespace tailrace::capture {
namespace {

constexpr Duration kReadAgainAfter(500);

}  // namespace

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
    return error.fault() == Fault::kTransient ? read_again(*first.read, error) : fail(*first.read, error);
  }
  if (first.read->found_lock()) {
    note_lock();
    return ScanStep::kDiscarded;
  }
  table_.scan.is_locked = false;
  table_.scan.failed_reads = 0;
  return report_read(*first.read, *first.changes);
}

void TableScan::note_lock() {
  if (!table_.scan.is_locked) {
    log::warn(fmt::format("source \"{}\": table {}: its scan waits for a lock", context_.capture.source.name,
                          table_.plan.name.text()));
  }
  table_.scan.is_locked = true;
  table_.scan.read_again_at = Clock::now() + kReadAgainAfter;
}

// A server may cancel one long query again and again. Starting the source anew for that would stop its log,
// and take back every other read.
ScanStep TableScan::read_again(const Read& read, const Error& error) {
  constexpr int kMostFailedReads = 5;
  context_.capture.database.query("SELECT 1");  // It throws if the fault is that of the whole source.
  if (++table_.scan.failed_reads >= kMostFailedReads) {
    table_.note_trouble(error);
    return rest(read);
  }
  if (table_.scan.failed_reads == 1) {
    log::warn(fmt::format("source \"{}\": table {}: {}; trying again", context_.capture.source.name,
                          table_.plan.name.text(), error.what()));
  }
  table_.scan.read_again_at = Clock::now() + kReadAgainAfter;
  return ScanStep::kDiscarded;
}

// Each try reads the whole table again.
Clock::duration TableScan::rest_after_failure(const Read& read) const {
  constexpr int kRestPerFailedRead = 10;
  return kRestPerFailedRead * read.took();
}

ScanStep TableScan::fail(const Read& read, const Error& error) {
  table_.fail(error);
  return rest(read);
}

ScanStep TableScan::rest(const Read& read) {
  table_.scan.prepared = table_.scan.has_verified_key = false;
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

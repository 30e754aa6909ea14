#include "capture/keyless/pending_rows.h"

#include <algorithm>
#include <utility>

#include "base/bytes.h"
#include "model/row.h"
#include "model/row_id.h"

namespace tailrace::capture {

void KeylessRow::assign(const Schema& output, const transform::Outcome& outcome) {
  key.clear();
  violation.clear();
  if (outcome.disposition == transform::RowDisposition::kLeftOut) return;
  row = outcome.row;
  project_row(row, output.key, key);
  if (outcome.disposition != transform::RowDisposition::kPasses) violation = outcome.violation.encode();
}

void KeylessRow::report(SchemaId version, ReportBatch& batch) const {
  const ReportKind kind = violation.empty() ? ReportKind::kRow : ReportKind::kWarnedRow;
  batch.row(version, key, row, violation, is_of_held_row(key) ? ReportKind::kHeldRow : kind);
}

void PendingRows::begin_read() {
  ++reads_;
  awaits_tie_ = true;
  for (auto& [key, recount] : recounts_) {
    if (recount.is_in_doubt) recount = {.read = reads_, .is_in_doubt = false};
  }
}

void PendingRows::add(const KeylessRow& row) {
  if (reads_ == 1) {
    count(row, 1);
  } else if (const auto found = recounts_.find(row.key);
             found != recounts_.end() && found->second.read == reads_) {
    ++found->second.count;
  }
}

void PendingRows::tie(LogTie tie, std::int64_t rows_read) {
  visibility_ = std::move(tie.visibility);
  search_ = {.missing_rows = rows_read - tie.rows_before};
  awaits_tie_ = false;
  replay(std::exchange(deferred_, ScratchFile(folder_)));
}

// Without a row, it stands for begin_change(). No row has an empty key.
void PendingRows::defer(const KeylessRow* row, int change, const Origin& origin) {
  std::string& out = deferred_.tail();
  put_fixed(out, static_cast<std::int16_t>(change));
  origin.encode(out);
  put_string(out, row == nullptr ? std::string_view() : row->key);
  if (row != nullptr) {
    put_string(out, row->row);
    put_string(out, row->violation);
  }
  deferred_.end_record();
}

void PendingRows::replay(ScratchFile changes) {
  KeylessRow row;
  while (!changes.empty()) {
    const std::string block = changes.take_block();
    for (ByteReader in(block); !in.done();) {
      const int change = in.fixed<std::int16_t>();
      const Origin origin = Origin::decode(in);
      row.key = in.string();
      if (row.key.empty()) {
        begin_change(change, origin);
        continue;
      }
      row.row = in.string();
      row.violation = in.string();
      hear(row, change, origin);
    }
  }
}

void PendingRows::begin_change(int growth, const Origin& origin) {
  if (awaits_tie_) defer(nullptr, growth, origin);
  if (awaits_tie_ || !visibility_) return;
  const Visibility visibility = visibility_(origin);
  if (visibility == Visibility::kUnknown) search_.has_known_start = false;
  if (visibility != Visibility::kByRowCount) return;
  look_for_match();
  search_.missing_rows -= growth;
}

void PendingRows::end_read() {
  look_for_match();
  if (!search_.is_past_match) doubt_searched_keys();
  search_ = {};
}

void PendingRows::look_for_match() {
  if (search_.missing_rows != 0) return;
  if (search_.is_past_match) doubt_searched_keys();
  search_.keys.clear();
  search_.is_past_match = true;
}

void PendingRows::doubt_searched_keys() {
  for (const std::string& key : search_.keys) recounts_[key] = {.read = reads_};
}

// It takes the first match for the read's place. The row comes into doubt later if there is none, or another.
Visibility PendingRows::guess_by_row_count(const KeylessRow& row) {
  if (!search_.has_known_start) return Visibility::kUnknown;
  count(row, 0);
  search_.keys.push_back(row.key);
  return search_.is_past_match ? Visibility::kUnseen : Visibility::kSeen;
}

// The log was read past each earlier read before the next began, so those have seen none of this.
void PendingRows::hear(const KeylessRow& row, int change, const Origin& origin) {
  if (awaits_tie_) defer(&row, change, origin);
  if (awaits_tie_ || reads_ == 0) return;
  const auto found = recounts_.find(row.key);
  const bool is_recounted = found != recounts_.end();
  const bool is_of_last_read = (is_recounted ? found->second.read : 1) == reads_;
  Visibility visibility = is_of_last_read ? visibility_(origin) : Visibility::kUnseen;
  if (visibility == Visibility::kByRowCount) visibility = guess_by_row_count(row);
  if (visibility == Visibility::kUnknown) {
    count(row, 0);  // The first read may have missed the row altogether.
    recounts_[row.key] = {.read = reads_};
  } else if (visibility == Visibility::kUnseen && is_recounted) {
    found->second.count += change;
  } else if (visibility == Visibility::kUnseen) {
    count(row, change);
  }
}

bool PendingRows::has_doubts() const {
  return std::ranges::any_of(recounts_, [](const auto& each) { return each.second.is_in_doubt; });
}

void PendingRows::count(const KeylessRow& row, int change) {
  scratch_.clear();
  put_string(scratch_, row.violation);
  counts_.add(row.key, scratch_ += row.row, change);
}

void PendingRows::each(const Visit& visit) {
  KeylessRow row;
  counts_.each([&](std::string_view key, std::string_view stored, std::int64_t count) {
    ByteReader in(stored);
    row.key = key;
    row.violation = in.string();
    row.row = in.rest();
    const auto found = recounts_.find(key);
    visit(row, found == recounts_.end() ? count : found->second.count);
  });
}

}  // namespace tailrace::capture

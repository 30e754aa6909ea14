#include "stream/checkpoint.h"

#include <utility>

namespace tailrace::stream {
namespace {

constexpr std::size_t kSegmentBytes = std::size_t{256} * 1024;

}  // namespace

Checkpoint::Checkpoint(Stream& stream, Instant now)
    : stream_(stream),
      now_(now),
      batch_(stream.store_),
      transform_state_(stream.store_),
      head_(stream.log_.head()) {}

void Checkpoint::add(const Schema& schema, const Origin& origin, const Event& event) {
  TableState& state = table(schema.table_id);
  if (event.label == Label::kReset) {
    state.reset_rows += state.rows();
  } else {
    ++state.counts[event.label];
  }
  if (event.label == Label::kIdentical && !schema.emits_identical) return;
  if (segment_.body().size() >= kSegmentBytes) close_segment(false);
  segment_.add(origin, event);
  state.last_seq = ++head_.last;
  if (state.first_seq == 0) state.first_seq = head_.last;
}

void Checkpoint::put_unlogged_entry(TableId table, std::string_view key, const Entry& entry) {
  entries_.put(table, key, entry);
  has_unlogged_ = true;
}

void Checkpoint::erase_entries(TableId table) {
  has_unlogged_ = true;
  stage_entries();
  for (const Family family : {Family::kIndex, Family::kSeen})
    batch_.erase_prefix(family, RowIndex::stored_key(table, {}));
  erased_.push_back(table);
}

// An entry that is waiting would hide the stored one, and so would its event after a crash.
void Checkpoint::stage_entries() {
  stream_.write_back_.flush();
  stream_.write_back_.stage(batch_, std::exchange(entries_, {}));
}

TableState& Checkpoint::table(TableId id) {
  const auto [place, added] = tables_.try_emplace(id);
  if (added) place->second = stream_.catalog_.table(id);
  return place->second;
}

void Checkpoint::set_metadata(std::string_view name, std::string_view value) {
  batch_.put(Family::kMeta, metadata_store_key(name), value);
}

void Checkpoint::close_segment(bool whole) {
  if (segment_.count() == 0) return;
  closed_.push_back(segment_.build(head_.last - segment_.count() + 1, now_, whole));
  closed_bytes_ += closed_.back().bytes();
  segment_.clear();
}

// They come last, so that the batch grows only once.
void Checkpoint::stage_segments() {
  constexpr std::size_t kSpareBytes = 4096;
  if (closed_.size() > 1) batch_.reserve(closed_bytes_ + kSpareBytes);
  for (const Segment& segment : closed_)
    batch_.put(Family::kLog, Log::segment_key(segment.last_seq()), segment.encoded());
}

void Checkpoint::commit(bool whole) {
  close_segment(whole);
  head_.bytes += closed_bytes_;
  if (whole) head_.whole = head_.last;
  Log::stage(batch_, head_);
  for (const auto& [id, state] : tables_) Catalog::stage(batch_, id, state);
  if (has_unlogged_) stage_entries();
  transform_state_.stage(batch_);
  stage_segments();
  stream_.write_back_.commit(batch_, std::move(entries_), erased_, closed_bytes_);
  stream_.catalog_.publish(tables_);
  stream_.log_.append(std::move(closed_), head_);
  stream_.write_back_.flush_if_full();
}

}  // namespace tailrace::stream

#pragma once

#include <map>
#include <vector>

#include "stream/stream.h"

namespace tailrace::stream {

// Collects events, index updates and the source's position, and stores them in one synced write.
// A stream has one at a time. Nothing is visible before commit(); without it, nothing is stored.
class Checkpoint {
 public:
  Checkpoint(Stream& stream, Instant now);

  // Counts the event, and gives it the next number unless it is an identical one that is not emitted.
  // `origin` must stay in place until commit().
  void add(const Schema& schema, const Origin& origin, const Event& event);

  // Sets the index entry of a key to what its last event here says: its row or that row's fingerprint, or
  // none.
  void put_entry(TableId table, std::string_view key, const Entry& entry) { entries_.put(table, key, entry); }
  // The same for an entry that no event tells. That is slower.
  void put_unlogged_entry(TableId table, std::string_view key, const Entry& entry);
  void erase_entries(TableId table);

  // The table's state as it will be stored.
  TableState& table(TableId id);
  void set_metadata(std::string_view name, std::string_view value);
  void remove_metadata(std::string_view name) { batch_.erase(Family::kMeta, metadata_store_key(name)); }
  // For the changes of RowIndex and Spool.
  Store::Batch& batch() { return batch_; }
  TransformStateStore& transform_state() { return transform_state_; }

  [[nodiscard]] std::size_t bytes() const {
    return batch_.bytes() + closed_bytes_ + segment_.body().size() + entries_.bytes() +
           transform_state_.bytes();
  }

  // `whole` says that the events end at the end of a source transaction.
  void commit(bool whole);

 private:
  void close_segment(bool whole);
  void stage_segments();
  void stage_entries();

  Stream& stream_;
  Instant now_;
  Store::Batch batch_;
  TransformStateStore transform_state_;
  Head head_;
  SegmentBuilder segment_;
  std::vector<Segment> closed_;
  std::size_t closed_bytes_ = 0;
  RecentEntries::Changes entries_;
  bool has_unlogged_ = false;
  std::vector<TableId> erased_;
  std::map<TableId, TableState> tables_;
};

}  // namespace tailrace::stream

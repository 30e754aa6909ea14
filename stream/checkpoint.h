#pragma once

#include <map>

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

  // The table's state as it will be stored.
  TableState& table(TableId id);
  void note(std::string_view name, std::string_view value);
  void remove_note(std::string_view name) { batch_.erase(Family::kMeta, Stream::note_key(name)); }
  // For the changes of RowIndex and Spool.
  Store::Batch& batch() { return batch_; }

  [[nodiscard]] std::size_t bytes() const { return batch_.bytes() + segment_.body().size(); }

  // `whole` says that the events end at the end of a source transaction.
  void commit(bool whole);

 private:
  void close_segment(bool whole);

  Stream& stream_;
  Instant now_;
  Store::Batch batch_;
  Head head_;
  SegmentBuilder segment_;
  std::map<TableId, TableState> tables_;
};

}  // namespace tailrace::stream

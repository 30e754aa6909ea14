#pragma once

#include <cstdint>
#include <memory_resource>
#include <span>
#include <string_view>
#include <vector>

#include "model/report.h"
#include "stream/checkpoint.h"
#include "stream/index/upgrader.h"

namespace tailrace::merge {

// The index entries that a run of reports touches: read once, changed in memory, written once.
// Both the reads and the writes go in key order, which is much the cheapest for the store.
class Workspace {
 public:
  // Whether an entry is new, and whether its last event tells all of it.
  enum class Change : std::uint8_t { kNone, kLogged, kUnlogged };

  struct Slot {
    const Schema* schema = nullptr;
    std::string_view key;
    stream::Entry entry;
    bool reported = false;
    Change change = Change::kNone;
    stream::VersionGap aged;  // Since its entry was stored.
    bool gap_before = true;   // Whether the index may hold a key between the slot before and this one.
  };

  // Reads the entries. Returns false, and is of no further use, if they take more than `max_bytes`.
  // With `dense`, the keys are expected to lie together, as those of a scan do.
  bool load(const stream::Stream& stream, std::span<const Report> reports, bool dense, std::size_t max_bytes);

  // The slots of the key and of the old key of `reports[at]`.
  Slot& slot(std::size_t at) { return slots_[places_[2 * at]]; }
  Slot& old_slot(std::size_t at) { return slots_[places_[(2 * at) + 1]]; }

  // Slots are in key order, so those of successive reports lie far apart. This fetches some that follow `at`.
  void prefetch_after(std::size_t at) const;

  // One of those, by its key.
  Slot& find(TableId table, std::string_view key);

  // A copy that lasts as long as the workspace.
  std::string_view keep(std::string_view bytes);

  void store(stream::Checkpoint& checkpoint) const;

 private:
  void assign_slots(const stream::Catalog& catalog, std::span<const Report> reports);
  // The end of the slots that share a table with the one at `first`.
  [[nodiscard]] std::size_t table_end(std::size_t first) const;
  static void mark_seen(stream::Checkpoint& checkpoint, stream::ScanId scan, std::span<const Slot> slots);

  std::vector<Slot> slots_;  // By table, then key.
  std::vector<std::uint32_t> places_;
  std::pmr::monotonic_buffer_resource arena_;
};

}  // namespace tailrace::merge

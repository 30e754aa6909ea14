#pragma once

#include <functional>
#include <memory_resource>
#include <optional>
#include <span>
#include <vector>

#include "db/roles/writing.h"
#include "sinks/modes/table_batch.h"

namespace tailrace::sinks {

// How the columns of a version relate to those of its rows as they are written.
struct MaskLayout {
  // For each column of the version, the position outside the key that gets its value, if there is one.
  std::vector<std::optional<std::size_t>> written_at;
  // The positions in which the target may differ from an event's `before`.
  std::vector<std::size_t> always_assigned;
  std::size_t width = 0;
  std::size_t key_width = 0;
};

// Finds the columns that the updates of one batch have to assign.
//
// Each mask costs a statement, so rows share the union of theirs. They part only where that would send a
// large value which has not changed.
class ColumnMasks {
 public:
  // Whether the target's row under a key may not be what the key's events have left.
  using IsStale = std::function<bool(std::string_view key)>;

  ColumnMasks(const MaskLayout& layout, IsStale is_stale) : layout_(layout), is_stale_(std::move(is_stale)) {}

  // Takes the events behind the next update, and the row that it writes.
  void add(TableBatch::Events events, std::string_view row);
  // Sets the masks of those updates, which last as long as `arena`.
  void assign(std::span<db::Change> updates, std::pmr::memory_resource& arena) const;

 private:
  // What a group does with a column.
  enum class Use : std::uint8_t { kAny, kAssigned, kSpared };
  using Group = std::vector<Use>;
  static constexpr std::uint8_t kWholeRow = UINT8_MAX;

  bool find_changed(TableBatch::Events events);
  void find_spared(std::string_view row);
  std::uint8_t join_group();

  const MaskLayout& layout_;
  IsStale is_stale_;
  std::vector<Group> groups_;
  std::vector<std::uint8_t> group_of_;  // By update.
  std::vector<std::size_t> changed_;    // These two are ascending positions in the present row.
  std::vector<std::size_t> spared_;
};

}  // namespace tailrace::sinks

#include "sinks/modes/column_masks.h"

#include <algorithm>

#include "base/error.h"
#include "model/row.h"
#include "model/row_difference.h"

namespace tailrace::sinks {
namespace {

constexpr std::size_t kMostMasks = 8;
// From about this size, a database stores a value apart from its row.
constexpr std::size_t kLargeValueBytes = 2000;

}  // namespace

void ColumnMasks::add(TableBatch::Events events, std::string_view row) {
  std::uint8_t group = kWholeRow;
  if (find_changed(events) && !is_stale_(events[0]->key)) {
    find_spared(row);
    // A row that has changed in most of its columns would widen the mask of all the others.
    if (!spared_.empty() || 2 * changed_.size() <= layout_.width) group = join_group();
  }
  group_of_.push_back(group);
}

// False if any column may have changed.
bool ColumnMasks::find_changed(TableBatch::Events events) {
  changed_ = layout_.always_assigned;
  for (const Event* const event : events) {
    if (!event->is_incremental) return false;
    ChangedColumns columns(event->difference);
    while (const std::optional<std::size_t> column = columns.next()) {
      if (const std::optional<std::size_t> written = layout_.written_at.at(*column))
        changed_.push_back(*written);
    }
  }
  if (events.size() > 1 || !layout_.always_assigned.empty()) {
    std::ranges::sort(changed_);
    changed_.erase(std::ranges::unique(changed_).begin(), changed_.end());
  }
  return true;
}

void ColumnMasks::find_spared(std::string_view row) {
  spared_.clear();
  for (std::size_t at = 0; row.size() >= kLargeValueBytes; ++at) {
    const std::size_t size = first_value_size(row);
    if (size >= kLargeValueBytes && !std::ranges::binary_search(changed_, at)) spared_.push_back(at);
    row.remove_prefix(size);
  }
}

std::uint8_t ColumnMasks::join_group() {
  auto group = std::ranges::find_if(groups_, [&](const Group& uses) {
    return std::ranges::none_of(changed_, [&](std::size_t at) { return uses[at] == Use::kSpared; }) &&
           std::ranges::none_of(spared_, [&](std::size_t at) { return uses[at] == Use::kAssigned; });
  });
  if (group == groups_.end()) {
    if (groups_.size() == kMostMasks) return kWholeRow;
    group = groups_.emplace(groups_.end(), layout_.width, Use::kAny);
  }
  for (const std::size_t at : changed_) (*group)[at] = Use::kAssigned;
  for (const std::size_t at : spared_) (*group)[at] = Use::kSpared;
  return static_cast<std::uint8_t>(group - groups_.begin());
}

void ColumnMasks::assign(std::span<db::Change> updates, std::pmr::memory_resource& arena) const {
  require(updates.size() == group_of_.size());
  std::vector<std::span<const std::size_t>> masks;
  for (const Group& uses : groups_) {
    std::span<const std::size_t>& mask = masks.emplace_back();
    const auto count = static_cast<std::size_t>(std::ranges::count(uses, Use::kAssigned));
    if (count == 0 || count + layout_.key_width == layout_.width) continue;
    const std::span positions(std::pmr::polymorphic_allocator<std::size_t>(&arena).allocate(count), count);
    for (std::size_t at = 0, found = 0; at < uses.size(); ++at) {
      if (uses[at] == Use::kAssigned) positions[found++] = at;
    }
    mask = positions;
  }
  for (std::size_t at = 0; at < updates.size(); ++at) {
    if (group_of_[at] != kWholeRow) updates[at].mask = masks[group_of_[at]];
  }
}

}  // namespace tailrace::sinks

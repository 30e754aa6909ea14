#include "daemon/status/activity.h"

#include <algorithm>

namespace tailrace::daemon {

void Activity::sample(const stream::Catalog& catalog) {
  const std::scoped_lock lock(mutex_);
  times_.push_back(std::max(wall_clock(), times_.empty() ? 0 : times_.back() + 1));
  if (std::ssize(times_) > kKept / kEvery) times_.pop_front();
  for (const SchemaPtr& table : catalog.newest()) {
    const LabelCounts counts = catalog.table(table->table_id).counts;
    std::deque<Sample>& changes = changes_[table->table_id];
    if (changes.empty() || std::ranges::any_of(kLabels, [&](Label label) {
          return counts[label] != changes.back().counts[label];
        }))
      changes.push_back({times_.back(), counts});
    while (changes.size() > 1 && changes[1].time <= times_.front()) changes.pop_front();
  }
}

std::vector<Activity::Sample> Activity::of(TableId table) const {
  const std::scoped_lock lock(mutex_);
  std::vector<Sample> samples;
  if (!changes_.contains(table)) return samples;
  const std::deque<Sample>& changes = changes_.at(table);
  for (const Instant time : times_) {
    const auto later = std::ranges::upper_bound(changes, time, {}, &Sample::time);
    if (later != changes.begin()) samples.push_back({time, std::prev(later)->counts});
  }
  return samples;
}

}  // namespace tailrace::daemon

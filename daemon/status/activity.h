#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <vector>

#include "base/system.h"
#include "stream/catalog/catalog.h"

namespace tailrace::daemon {

// The counts of a source's tables in the recent past. It is only in memory. Any thread may call.
class Activity {
 public:
  static constexpr std::chrono::seconds kEvery{2};
  static constexpr std::chrono::minutes kKept{30};

  struct Sample {
    Instant time = 0;
    LabelCounts counts;
  };

  void sample(const stream::Catalog& catalog);
  // One for each time at which the table was looked at, oldest first.
  [[nodiscard]] std::vector<Sample> of(TableId table) const;

 private:
  mutable std::mutex mutex_;
  std::deque<Instant> times_;
  std::map<TableId, std::deque<Sample>> changes_;  // Only those that differ from the one before.
};

}  // namespace tailrace::daemon

#pragma once

#include <algorithm>
#include <mutex>

#include "config/options.h"

namespace tailrace::capture {

// Holds all scans of one source to its scan_rows_per_second. Any thread may call.
class RateLimiter {
 public:
  explicit RateLimiter(const config::Options& source) : rate_(source.number("scan_rows_per_second", 1e15)) {}

  // The most rows to read at once: those of a quarter of a second.
  [[nodiscard]] std::size_t burst() const { return static_cast<std::size_t>(std::max(1.0, rate_ / 4)); }
  [[nodiscard]] Clock::time_point ready_at() const {
    const std::scoped_lock lock(mutex_);
    return ready_at_;
  }

  // Returns when those rows have their turn, which is after all that were spent before.
  Clock::time_point spend(std::size_t rows, Clock::time_point began) {
    const std::scoped_lock lock(mutex_);
    const Clock::time_point turn = std::max(ready_at_, began);
    ready_at_ = turn + worth(rows);
    return turn;
  }

  // For rows that were spent ahead, and not there to be read.
  void refund(std::size_t rows) {
    const std::scoped_lock lock(mutex_);
    ready_at_ -= worth(rows);
  }

 private:
  [[nodiscard]] Clock::duration worth(std::size_t rows) const {
    return std::chrono::ceil<Clock::duration>(
        std::chrono::duration<double>(static_cast<double>(rows) / rate_));
  }

  double rate_;
  mutable std::mutex mutex_;
  Clock::time_point ready_at_;
};

}  // namespace tailrace::capture

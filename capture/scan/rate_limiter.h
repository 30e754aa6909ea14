#pragma once

#include <algorithm>

#include "config/options.h"

namespace tailrace::capture {

// Holds all scans of one source to its scan_rows_per_second.
class RateLimiter {
 public:
  explicit RateLimiter(const config::Options& source) : rate_(source.number("scan_rows_per_second", 1e15)) {}

  // The most rows to read at once: those of a quarter of a second.
  [[nodiscard]] std::size_t burst() const { return static_cast<std::size_t>(std::max(1.0, rate_ / 4)); }
  [[nodiscard]] Clock::time_point ready_at() const { return ready_at_; }

  void spend(std::size_t rows, Clock::time_point began) {
    const std::chrono::duration<double> worth(static_cast<double>(rows) / rate_);
    ready_at_ = std::max(ready_at_, began) + std::chrono::ceil<Clock::duration>(worth);
  }

 private:
  double rate_;
  Clock::time_point ready_at_;
};

}  // namespace tailrace::capture

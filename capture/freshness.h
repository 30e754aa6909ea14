#pragma once

#include <algorithm>
#include <optional>

#include "model/calendar.h"

namespace tailrace::capture {

// Tells up to which time a log has been read, by our own clock: where it ended is recorded now and then, and
// that time counts once the reader has come so far. So it is right on an idle server too. In between, the
// server's commit times fill in.
template <typename Position>
class Freshness {
 public:
  // `find_end` is called unless the reader has yet to pass the last end.
  template <typename FindEnd>
  void look(const Position& reached, FindEnd find_end) {
    if (!goal_ || !(reached < *goal_)) {
      until_ = std::max(until_, goal_time_);
      goal_time_ = wall_clock();
      goal_ = find_end();
    }
    until_ = std::max(until_, reached < *goal_ ? std::min(committed_, goal_time_) : goal_time_);
  }

  void pass_commit(Instant time) { committed_ = time; }

  // 0 if unknown.
  [[nodiscard]] Instant until() const { return until_; }

 private:
  std::optional<Position> goal_;
  Instant goal_time_ = 0;
  Instant committed_ = 0;
  Instant until_ = 0;
};

}  // namespace tailrace::capture

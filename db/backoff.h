#pragma once

#include <algorithm>
#include <cstdint>

namespace tailrace::db {

// Keeps a shortcut that has failed from being tried for some turns, and for ever more while it keeps failing.
class Backoff {
 public:
  // A failure is forgotten once the shortcut has worked for `longest` turns.
  Backoff(std::uint64_t shortest, std::uint64_t longest) : shortest_(shortest), longest_(longest) {}

  void next_turn() { ++turn_; }
  [[nodiscard]] bool is_active() const { return turn_ < until_; }

  // The present turn is the first of the pause.
  void fail() {
    if (is_active()) return;
    pause_ = turn_ > until_ + longest_ ? shortest_ : std::clamp(4 * pause_, shortest_, longest_);
    until_ = turn_ + pause_;
  }

 private:
  std::uint64_t shortest_;
  std::uint64_t longest_;
  std::uint64_t turn_ = 0;
  std::uint64_t pause_ = 0;
  std::uint64_t until_ = 0;
};

}  // namespace tailrace::db

#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "base/system.h"

namespace tailrace {

// Shows a watchdog that the thread which made it is alive. check_stop() counts as a sign of life, and so does
// waiting for a server, a timer or another stage.
class Heartbeat {
 public:
  explicit Heartbeat(std::string stage);
  Heartbeat(const Heartbeat&) = delete;
  Heartbeat& operator=(const Heartbeat&) = delete;
  ~Heartbeat();

  // For the calling thread, if it has a heartbeat.
  static void beat();
  // The stages that have given no sign for `limit`. It counts from the first call that finds none.
  static std::vector<std::string> stalled(Clock::duration limit);

  // The calling thread waits on purpose while this lasts.
  class Rest {
   public:
    Rest();
    Rest(const Rest&) = delete;
    Rest& operator=(const Rest&) = delete;
    ~Rest();
  };

 private:
  std::string stage_;
  Heartbeat* outer_;
  std::atomic<bool> has_beaten_ = true;
  std::atomic<bool> is_resting_ = false;
  Clock::time_point seen_at_;
};

}  // namespace tailrace

#pragma once

#include <functional>
#include <thread>

#include "base/error.h"
#include "base/system.h"

namespace tailrace::daemon {

// Runs `step` now and then after each `pause`, until a stop.
inline std::jthread repeat(Clock::duration pause, std::function<void(const std::stop_token&)> step) {
  return std::jthread([pause, step = std::move(step)](const std::stop_token& stop) {
    try {
      while (true) {
        step(stop);
        pause_for(pause, stop);
      }
    } catch (const Interrupted&) {
      return;
    }
  });
}

}  // namespace tailrace::daemon

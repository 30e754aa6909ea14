#pragma once

#include <functional>
#include <optional>
#include <string>
#include <thread>

#include "daemon/status/status.h"

// Talks to systemd. Without it, none of this does anything.
namespace tailrace::daemon {

void notify(const std::string& assignments);

// Keeps the unit's status text up to date, and feeds its watchdog while every stage is alive.
class Notifier {
 public:
  // `look` must not wait. It gives nothing while the configuration changes.
  explicit Notifier(std::function<std::optional<Status>()> look);

 private:
  std::jthread watchdog_;
  std::jthread describer_;
};

}  // namespace tailrace::daemon

#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <stop_token>

#include "base/error.h"
#include "base/system.h"

namespace tailrace::db {

// What a second connection finds out about our session.
enum class Finding : std::uint8_t {
  kAlive,  // It is working or waiting for a lock, or the server answers but does not tell.
  kIdle,   // It is waiting for us.
  kGone,
  kNoAnswer,
};

// Tells a slow call from one whose answer will never come. A deadline cannot: a statement may rightly take
// hours. Nor can TCP's keepalives, which a proxy or the kernel under a frozen server still answers.
class SilenceWatch {
 public:
  // Looks at our session through a connection of its own, and throws Interrupted once `stop` is requested.
  // With `ends_idle`, it ends a session that it finds idle, which would otherwise keep its locks.
  using Probe = std::function<Finding(bool ends_idle, const std::stop_token& stop)>;

  SilenceWatch(int socket, Probe probe, std::stop_token stop);

  // Comes before each wait. Throws if the connection was given up.
  void begin();
  // Comes at least once a second while waiting. It gives the connection up by shutting its socket down, and
  // then throws a transient fault.
  void check();

 private:
  Finding probe();
  bool has_new_traffic();

  Descriptor socket_;  // A copy, as a client library closes its own on an error.
  Probe probe_;
  std::stop_token stop_;
  std::uint64_t traffic_ = 0;
  Clock::time_point probe_at_;
  bool was_idle_ = false;
  std::optional<Error> failure_;
};

// For run_detachably(): gives up on a login that the client library's own timeout does not end.
[[nodiscard]] std::function<void()> login_deadline();

}  // namespace tailrace::db

#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>

#include "base/error.h"
#include "base/system.h"

namespace tailrace::daemon {

enum class Mode : std::uint8_t {
  kFollow,  // Until stopped.
  kOnce,    // Until everything up to the present is loaded.
};

// The one retry policy: how long to wait after the `failures`th failure in a row, or nothing to give up.
[[nodiscard]] std::optional<Duration> retry_delay(Fault fault, int failures, Mode mode);

// Nothing if `attempt` returned.
[[nodiscard]] std::optional<Error> failure_of(const std::function<void()>& attempt);

// Counters that bear on when to try again. Either may be left out.
struct RetrySigns {
  // If it has moved during an attempt, a transient fault that ends the attempt is the first of a new row.
  std::function<std::uint64_t()> progress;
  // A new value ends the wait for the next attempt.
  std::function<std::uint64_t()> circumstances;
};

// Runs `attempt` until it returns, a stop is requested, or the policy gives up; only then is an error
// returned. Each failure is logged under `who`, unless it repeats the one before.
std::optional<Error> keep_trying(const std::string& who, Mode mode, const std::stop_token& stop,
                                 const std::function<void()>& attempt,
                                 const std::function<void(const Error&)>& on_failure = {},
                                 const RetrySigns& signs = {});

[[nodiscard]] int exit_status(Fault fault);

}  // namespace tailrace::daemon

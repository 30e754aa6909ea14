#include "daemon/retry.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/heartbeat.h"
#include "base/log.h"

namespace tailrace::daemon {
namespace {

constexpr Duration kLongestDelay = std::chrono::seconds(15);
constexpr Duration kLookEvery(250);
constexpr int kMostFailuresOnce = 7;

std::uint64_t reading_of(const std::function<std::uint64_t()>& counter) { return counter ? counter() : 0; }

// A stage that gets a little further each time and then fails must not reconnect at full speed, nor keep a
// single run from ending.
bool had_recovered(Fault fault, Mode mode, Clock::duration lasted, bool has_progressed) {
  if (lasted > 2 * kLongestDelay) return true;
  return has_progressed && fault == Fault::kTransient && mode == Mode::kFollow &&
         lasted >= std::chrono::seconds(1);
}

}  // namespace

std::optional<Error> failure_of(const std::function<void()>& attempt) {
  try {
    attempt();
    return std::nullopt;
  } catch (const Error& error) {
    return error;
  } catch (const std::filesystem::filesystem_error& error) {
    return Error(Fault::kOperatorAction, error.what(),
                 "check that the path exists and that this user may use it");
  } catch (const Interrupted&) {
    throw;
  } catch (const std::exception& error) {  // It would end its stage unnoticed, while the others wait for it.
    return Error(
        Fault::kOperatorAction, fmt::format("unexpected failure: {}", error.what()),
        "unless the machine is short of memory or threads, this is a bug in Tailrace: please report it");
  }
}

// A daemon also tries again after a fault that needs a person, so that mending its cause is enough.
std::optional<Duration> retry_delay(Fault fault, int failures, Mode mode) {
  if (mode == Mode::kOnce && (fault != Fault::kTransient || failures > kMostFailuresOnce))
    return std::nullopt;
  const Duration first = fault == Fault::kTransient ? Duration(50) : std::chrono::seconds(1);
  return std::min(kLongestDelay, first * (1 << std::min(failures - 1, 16)));
}

std::optional<Error> keep_trying(const std::string& who, Mode mode, const std::stop_token& stop,
                                 const std::function<void()>& attempt,
                                 const std::function<void(const Error&)>& on_failure,
                                 const RetrySigns& signs) {
  const Heartbeat heartbeat(who);
  std::string last_message;
  try {
    for (int failures = 1;; ++failures) {
      const Clock::time_point started = Clock::now();
      const std::uint64_t known = reading_of(signs.circumstances);
      const std::uint64_t reached = reading_of(signs.progress);
      const std::optional<Error> error = failure_of(attempt);
      if (!error) return std::nullopt;
      check_stop(stop);
      if (on_failure) on_failure(*error);
      if (had_recovered(error->fault(), mode, Clock::now() - started,
                        reading_of(signs.progress) != reached)) {
        failures = 1;
        last_message.clear();
      }
      const std::optional<Duration> delay = retry_delay(error->fault(), failures, mode);
      const std::string message = error->within(who).describe();
      const bool is_news = message != last_message;
      last_message = message;
      if (!delay || (is_news && error->fault() != Fault::kTransient)) {
        log::error(message);
      } else if (is_news) {
        log::warn(fmt::format("{}: {}; trying again", who, error->what()));
      }
      if (!delay) return error->within(who);
      const Clock::time_point due = Clock::now() + *delay;
      do {
        pause_for(std::min<Clock::duration>(due - Clock::now(), kLookEvery), stop);
      } while (Clock::now() < due && reading_of(signs.circumstances) == known);
    }
  } catch (const Interrupted&) {
    return std::nullopt;
  }
}

int exit_status(Fault fault) { return fault == Fault::kConfig ? 2 : 1; }

}  // namespace tailrace::daemon

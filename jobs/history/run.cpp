#include "jobs/history/run.h"

#include <algorithm>
#include <array>

#include "base/system.h"

namespace tailrace::jobs {
namespace {

Instant end_of(const Start& start) { return start.state == State::kRunning ? wall_clock() : start.last_seen; }

// The clock may have been set back meanwhile.
double seconds_between(Instant started, Instant ended) {
  return started == 0 || ended < started ? 0 : static_cast<double>(ended - started) / kMicrosPerSecond;
}

}  // namespace

constexpr std::array<std::string_view, 8> kStateNames = {"running", "succeeded", "failed",    "false",
                                                         "skipped", "blocked",   "cancelled", "interrupted"};

std::string_view state_name(State state) { return kStateNames.at(static_cast<std::size_t>(state)); }

std::optional<State> state_named(std::string_view name) {
  const auto* const found = std::ranges::find(kStateNames, name);
  return found == kStateNames.end() ? std::nullopt
                                    : std::optional(static_cast<State>(found - kStateNames.begin()));
}

double seconds_of(const Start& start) { return seconds_between(start.started, end_of(start)); }

const Start& Run::latest() const {
  static const Start none;
  return starts.empty() ? none : starts.back();
}

double Run::seconds() const {
  double total = 0;
  for (const Start& start : starts) total += seconds_of(start);
  return total;
}

double Run::seconds(const AttemptRecord& attempt) const {
  return seconds_between(attempt.started,
                         attempt.ended == 0 ? end_of(starts.at(attempt.start)) : attempt.ended);
}

}  // namespace tailrace::jobs

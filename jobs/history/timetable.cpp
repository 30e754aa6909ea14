#include "jobs/history/timetable.h"

#include "config/schedule.h"
#include "jobs/history/lines.h"

namespace tailrace::jobs {
namespace {

std::optional<Instant> time_after(const config::Options& options, Instant instant) {
  if (options.has("schedule"))
    return config::Schedule(options.text("schedule")).next_after(instant, options.text("timezone"));
  if (!options.has("every")) return std::nullopt;
  return instant + std::chrono::microseconds(options.duration("every")).count();
}

}  // namespace

std::optional<Timetable> Timetable::load(const std::filesystem::path& file) {
  std::optional<Timetable> found;
  if (!exists(file)) return found;
  read_lines(file, [&](WordReader& line) {
    found = Timetable{line.number<Instant>(), line.text(), line.number<std::uint64_t>(), line.text()};
  });
  return found;
}

void Timetable::save(const std::filesystem::path& file) const {
  write_lines(file, {{std::to_string(served), changes, std::to_string(run), cause}});
}

std::optional<Instant> Timetable::next(const config::Options& options) const {
  return time_after(options, served);
}

bool Timetable::take_turn(const config::Options& options, Instant now, bool is_running) {
  constexpr Instant kGrace = 60 * kMicrosPerSecond;
  // A clock that is set back a little repeats no run. One that was far ahead puts none off.
  if (served > now + kMicrosPerHour) served = now;
  const std::optional<Instant> due = next(options);
  const bool skips = options.text("missed") == "skip";
  if (!due || *due > now || (is_running && !skips)) return false;
  const bool is_on_time = now - *due <= kGrace || time_after(options, now - kGrace) <= now;
  served = now;
  return !is_running && (is_on_time || !skips);
}

}  // namespace tailrace::jobs

#pragma once

#include <bitset>
#include <string>
#include <string_view>

#include "model/calendar.h"

// Cron expressions and time zones. An empty zone is the machine's own.
namespace tailrace::config {

// Throws unless the zone database has `zone`.
void check_zone(const std::string& zone);

// How far the zone's clocks are ahead of UTC at `instant`, in microseconds.
[[nodiscard]] std::int64_t zone_offset(const std::string& zone, Instant instant);

// Minute, hour, day of the month, month and day of the week, with the meaning that crontab(5) gives them.
class Schedule {
 public:
  // Throws an Error that has no place yet.
  explicit Schedule(std::string_view expression);

  // A time that the zone's clocks skip comes when they jump. One that they repeat comes once, unless the
  // schedule names every hour.
  [[nodiscard]] Instant next_after(Instant instant, const std::string& zone) const;

 private:
  using Values = std::bitset<64>;

  [[nodiscard]] bool takes_day(int month, int day, int weekday) const;

  Values minutes_;
  Values hours_;
  Values days_;
  Values months_;
  Values weekdays_;  // Sunday is 0.
  bool either_day_ = false;
};

}  // namespace tailrace::config

#include "config/schedule.h"

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "tests/support/errors.h"

namespace tailrace::test {
namespace {

using config::Schedule;
using Times = std::vector<std::string>;

Instant at(std::string_view utc) { return parse_temporal(Kind::kTimestampTz, utc).value_or(Value{}).number; }

// The first runs after `start`. All times are in UTC.
Times runs(std::string_view expression, std::string_view start, std::size_t count,
           const std::string& zone = "UTC") {
  Times found;
  for (Instant last = at(start); found.size() < count;) {
    last = Schedule(expression).next_after(last, zone);
    put_temporal(found.emplace_back(), Value::of(Kind::kTimestamp, last), ' ');
    if (found.back().ends_with(":00")) found.back().resize(found.back().size() - 3);
  }
  return found;
}

TEST(Schedule, TheNextRunIsStrictlyLater) {
  EXPECT_EQ(runs("* * * * *", "2026-01-01 00:00", 1), Times{"2026-01-01 00:01"});
  EXPECT_EQ(runs("* * * * *", "2026-12-31 23:59:59.999999", 1), Times{"2027-01-01 00:00"});
}

TEST(Schedule, TakesListsRangesAndSteps) {
  EXPECT_EQ(runs("5,50/9 9-13/4 * * *", "2026-01-01 09:05", 4),
            (Times{"2026-01-01 09:50", "2026-01-01 09:59", "2026-01-01 13:05", "2026-01-01 13:50"}));
  EXPECT_EQ(runs("*/45 * * * *", "2026-01-01 00:00", 2), (Times{"2026-01-01 00:45", "2026-01-01 01:00"}));
}

// 2026 starts on a Thursday.
TEST(Schedule, TakesNamesAndBothNumbersOfSunday) {
  EXPECT_EQ(runs(" 0 0  * Feb MON-tue", "2026-01-01 00:00", 3),
            (Times{"2026-02-02 00:00", "2026-02-03 00:00", "2026-02-09 00:00"}));
  for (const char* const sunday : {"0 0 * * 0", "0 0 * * 7", "0 0 * * sunday", "@weekly"})
    EXPECT_EQ(runs(sunday, "2026-01-01 00:00", 1), Times{"2026-01-04 00:00"}) << sunday;
  EXPECT_EQ(runs("0 0 * * sat-sun", "2026-01-01 00:00", 3),
            (Times{"2026-01-03 00:00", "2026-01-04 00:00", "2026-01-10 00:00"}));
}

TEST(Schedule, ADayAndAWeekdayAreAlternativesUnlessOneStartsWithAStar) {
  EXPECT_EQ(runs("0 0 13 * fri", "2026-01-03 00:00", 3),
            (Times{"2026-01-09 00:00", "2026-01-13 00:00", "2026-01-16 00:00"}));
  EXPECT_EQ(runs("0 0 */2 * fri", "2026-01-01 00:00", 2), (Times{"2026-01-09 00:00", "2026-01-23 00:00"}));
}

TEST(Schedule, WaitsForAMonthThatHasTheDay) {
  EXPECT_EQ(runs("0 0 31 * *", "2026-01-31 00:00", 1), Times{"2026-03-31 00:00"});
  EXPECT_EQ(runs("0 0 29 2 *", "2096-03-01 00:00", 1), Times{"2104-02-29 00:00"});
}

TEST(Schedule, GoesByTheClocksOfItsZone) {
  EXPECT_EQ(runs("@daily", "2026-01-01 00:00", 1, "Asia/Kathmandu"), Times{"2026-01-01 18:15"});
  EXPECT_EQ(runs("0 20 * * fri", "2026-01-01 00:00", 1, "America/Los_Angeles"), Times{"2026-01-03 04:00"});
}

// Berlin's clocks jump from 2:00 to 3:00 at 1:00 UTC on 29 March 2026.
TEST(Schedule, SkippedTimesComeOnceWhenTheClocksJump) {
  EXPECT_EQ(runs("15,45 2 * * *", "2026-03-28 01:30", 3, "Europe/Berlin"),
            (Times{"2026-03-28 01:45", "2026-03-29 01:00", "2026-03-30 00:15"}));
  EXPECT_EQ(runs("@hourly", "2026-03-28 23:30", 3, "Europe/Berlin"),
            (Times{"2026-03-29 00:00", "2026-03-29 01:00", "2026-03-29 02:00"}));
}

// They go back from 3:00 to 2:00 at 1:00 UTC on 25 October.
TEST(Schedule, ARepeatedTimeComesOnce) {
  EXPECT_EQ(runs("30 2 * * *", "2026-10-24 12:00", 2, "Europe/Berlin"),
            (Times{"2026-10-25 00:30", "2026-10-26 01:30"}));
  EXPECT_EQ(runs("30 2 * * *", "2026-10-25 01:10", 1, "Europe/Berlin"), Times{"2026-10-26 01:30"});
}

TEST(Schedule, OneForEveryHourLeavesOutNoRepeatedTime) {
  EXPECT_EQ(runs("*/30 * * * *", "2026-10-25 00:00", 4, "Europe/Berlin"),
            (Times{"2026-10-25 00:30", "2026-10-25 01:00", "2026-10-25 01:30", "2026-10-25 02:00"}));
}

TEST(Schedule, SaysWhatIsWrong) {
  for (const auto& [expression, words] :
       std::vector<std::pair<std::string, std::string>>{{"", "0 field(s), not 5"},
                                                        {"* * * * * *", "6 field(s), not 5"},
                                                        {"@reboot", "1 field(s), not 5"},
                                                        {"60 * * * *", "\"60\" for the minute"},
                                                        {"* * 0 * *", "\"0\" for the day"},
                                                        {"* * * mon *", "\"mon\" for the month"},
                                                        {"* * * * 8", "\"8\" for the weekday"},
                                                        {"1,,2 * * * *", "\"\" for the minute"},
                                                        {"*/0 * * * *", "\"0\" for the step"},
                                                        {"* 9-5 * * *", "backward range"},
                                                        {"0 0 30 2 *", "never has"}}) {
    EXPECT_TRUE(fails(Fault::kConfig, words, [text = expression] { return Schedule(text); })) << expression;
  }
}

TEST(Zone, HasAnOffsetForEachInstant) {
  EXPECT_EQ(config::zone_offset("Europe/Berlin", at("2026-10-25 00:59:59")), 2 * kMicrosPerHour);
  EXPECT_EQ(config::zone_offset("Europe/Berlin", at("2026-10-25 01:00")), kMicrosPerHour);
}

TEST(Zone, IsANameAndNeverAPath) {
  for (const char* const zone : {"Mars/Olympus", "/usr/share/zoneinfo/UTC", "../zoneinfo/UTC"})
    EXPECT_TRUE(fails(Fault::kConfig, "there is no time zone", [&] { config::check_zone(zone); })) << zone;
}

}  // namespace
}  // namespace tailrace::test

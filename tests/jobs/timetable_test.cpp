#include "jobs/history/timetable.h"

#include <gtest/gtest.h>

#include "base/text.h"
#include "model/value_text.h"

namespace tailrace::jobs {
namespace {

constexpr Instant kMinute = 60 * kMicrosPerSecond;

Instant instant_of(std::string_view text) {
  return parse_temporal(Kind::kTimestampTz, text).value_or(Value()).number;
}

config::Options in_berlin(const std::string& schedule, const std::string& missed = "once") {
  config::Options options;
  options.set("schedule", {.text = schedule});
  options.set("timezone", {.text = "Europe/Berlin"});
  options.set("missed", {.text = missed});
  return options;
}

// The days and times in UTC at which runs start, if the daemon looks every minute.
std::string starts(const config::Options& options, std::string_view from, int hours) {
  Timetable timetable{.served = instant_of(from)};
  std::vector<std::string> found;
  for (Instant now = timetable.served; now < instant_of(from) + (hours * kMicrosPerHour); now += kMinute) {
    if (timetable.take_turn(options, now, false))
      found.push_back(to_text(Value::of(Kind::kTimestamp, now)).substr(8, 8));
  }
  return join(found);
}

TEST(Timetable, ANightlyJobRunsOnceOnTheNightsWhenClocksChange) {
  EXPECT_EQ(starts(in_berlin("30 2 * * *"), "2026-03-28T00:00:00Z", 72), "28T01:30, 29T01:00, 30T00:30");
  EXPECT_EQ(starts(in_berlin("30 2 * * *"), "2026-10-24T00:00:00Z", 72), "24T00:30, 25T00:30, 26T01:30");
}

TEST(Timetable, AnHourlyJobRunsInBothHoursThatAreRepeated) {
  EXPECT_EQ(starts(in_berlin("15 * * * *"), "2026-10-24T23:00:00Z", 4),
            "24T23:15, 25T00:15, 25T01:15, 25T02:15");
}

TEST(Timetable, MissedRunsComeOnceOrNotAtAll) {
  const Instant back = instant_of("2026-06-09T12:00:00Z");
  for (const bool skips : {false, true}) {
    const config::Options options = in_berlin("0 3 * * *", skips ? "skip" : "once");
    Timetable timetable{.served = instant_of("2026-06-01T00:00:00Z")};
    EXPECT_EQ(timetable.take_turn(options, back, false), !skips);
    EXPECT_FALSE(timetable.take_turn(options, back + kMinute, false));
    EXPECT_EQ(timetable.next(options), instant_of("2026-06-10T01:00:00Z"));
  }
}

TEST(Timetable, ARunThatIsDueIsNotSkippedWithTheMissedOnes) {
  Timetable timetable{.served = instant_of("2026-06-01T00:00:00Z")};
  EXPECT_TRUE(timetable.take_turn(in_berlin("0 3 * * *", "skip"), instant_of("2026-06-09T01:00:20Z"), false));
}

TEST(Timetable, ATimeThatComesDuringARunIsMissed) {
  const Instant due = instant_of("2026-06-01T01:00:00Z");
  for (const bool skips : {false, true}) {
    const config::Options options = in_berlin("0 3 * * *", skips ? "skip" : "once");
    Timetable timetable{.served = due - kMinute};
    EXPECT_FALSE(timetable.take_turn(options, due, true));
    EXPECT_EQ(timetable.take_turn(options, due + 1, false), !skips);
  }
}

TEST(Timetable, AClockThatIsSetBackRepeatsNothingAndPutsNothingOff) {
  const config::Options options = in_berlin("0 3 * * *");
  const Instant due = instant_of("2026-06-01T01:00:00Z");
  Timetable timetable{.served = due};
  EXPECT_FALSE(timetable.take_turn(options, due - (10 * kMinute), false));
  EXPECT_FALSE(timetable.take_turn(options, due, false));
  timetable.served = instant_of("2030-01-01T00:00:00Z");
  EXPECT_FALSE(timetable.take_turn(options, due + kMinute, false));
  EXPECT_TRUE(timetable.take_turn(options, due + kMicrosPerDay, false));
}

}  // namespace
}  // namespace tailrace::jobs

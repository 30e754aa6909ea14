#include "transform/expression/civil.h"

#include <cctz/civil_time.h>
#include <cctz/time_zone.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <optional>

#include "base/system.h"
#include "transform/expression/frame.h"

namespace tailrace::transform {
namespace {

constexpr cctz::civil_day kFirstDay(2000, 1, 1);
// PostgreSQL's timestamps, from 4714 BC to 294276.
constexpr std::int64_t kEarliestDay = -2'451'545;
constexpr std::int64_t kLatestDay = 106'751'982;
constexpr std::int64_t kMostYears = 300'000;

BadValue out_of_range() { return BadValue{"a date is out of range"}; }

std::int64_t floored(std::int64_t number, std::int64_t step) {
  return (number / step) - (number % step < 0 ? 1 : 0);
}

// Where the library looks.
std::filesystem::path zones_folder() {
  const std::string chosen = variable("TZDIR");
  return chosen.empty() ? "/usr/share/zoneinfo" : chosen;
}

// The library keeps each name that it was asked for, so one from a row is first looked for on disk.
std::optional<cctz::time_zone> find_zone(std::string_view name) {
  static thread_local std::map<std::string, cctz::time_zone, std::less<>> known;
  if (const auto found = known.find(name); found != known.end()) return found->second;
  const auto is_plain = [](unsigned char each) {
    return std::isalnum(each) != 0 || each == '/' || each == '_' || each == '-' || each == '+';
  };
  cctz::time_zone zone;
  std::error_code is_missing;
  if (!std::ranges::all_of(name, is_plain) || name.starts_with('/') || name == "localtime" ||
      name.find("//") != std::string_view::npos ||
      !std::filesystem::is_regular_file(zones_folder() / name, is_missing) ||
      !cctz::load_time_zone(std::string(name), &zone))
    return std::nullopt;
  return known[std::string(name)] = zone;
}

}  // namespace

Civil Civil::of(const Value& value) {
  if (value.kind == Kind::kTime) return {.micros = value.number};
  if (value.number == kInfinity || value.number == kMinusInfinity) throw BadValue("a date is infinite");
  const bool is_date = value.kind == Kind::kDate;
  const std::int64_t days =
      checked_date(is_date ? value.number : floored(value.number, kMicrosPerDay)).number;
  const cctz::civil_day date = kFirstDay + days;
  return {date.year(), date.month(), date.day(), is_date ? 0 : value.number - (days * kMicrosPerDay)};
}

std::int64_t Civil::days() const {
  if (year < -kMostYears || year > kMostYears) throw out_of_range();
  const cctz::civil_day date(year, month, day);
  if (date.month() != month || date.day() != day) throw BadValue("there is no such date");
  return date - kFirstDay;
}

Value Civil::as(Kind kind) const {
  if (kind == Kind::kTime) return Value::of(kind, micros);
  return kind == Kind::kDate ? checked_date(days()) : checked_timestamp(kind, days(), micros);
}

int Civil::weekday() const {
  return static_cast<int>(cctz::get_weekday(cctz::civil_day(year, month, day))) + 1;
}

int Civil::day_of_year() const { return cctz::get_yearday(cctz::civil_day(year, month, day)); }

Civil Civil::plus_months(std::int64_t months) const {
  if (months < -12 * kMostYears || months > 12 * kMostYears) throw out_of_range();
  const cctz::civil_month goal = cctz::civil_month(year, month) + months;
  return {goal.year(), goal.month(), std::min(day, (cctz::civil_day(goal + 1) - 1).day()), micros};
}

Value checked_date(std::int64_t days) {
  if (days < kEarliestDay || days > kLatestDay) throw out_of_range();
  return Value::of(Kind::kDate, days);
}

Value checked_timestamp(Kind kind, std::int64_t days, std::int64_t micros) {
  std::int64_t sum = 0;
  if (__builtin_add_overflow(checked_date(days).number * kMicrosPerDay, micros, &sum)) throw out_of_range();
  static_cast<void>(checked_date(floored(sum, kMicrosPerDay)));
  return Value::of(kind, sum);
}

std::int64_t clock_micros(std::int64_t hour, std::int64_t minute, std::int64_t second_micros) {
  if (hour < 0 || hour > 23 || minute < 0 || minute > 59 || second_micros < 0 ||
      second_micros >= 60 * kMicrosPerSecond)
    throw BadValue("there is no such time of day");
  return (((hour * 60) + minute) * 60 * kMicrosPerSecond) + second_micros;
}

bool is_zone(std::string_view name) { return find_zone(name).has_value(); }

Value at_zone(const Value& timestamp, std::string_view zone) {
  const std::optional<cctz::time_zone> found = find_zone(zone);
  if (!found) throw BadValue("there is no such time zone");
  const Kind kind = timestamp.kind == Kind::kTimestamp ? Kind::kTimestampTz : Kind::kTimestamp;
  if (timestamp.number == kInfinity || timestamp.number == kMinusInfinity)
    return Value::of(kind, timestamp.number);
  const Civil civil = Civil::of(timestamp);
  const std::int64_t seconds = floored(timestamp.number, kMicrosPerSecond) - (kUnixEpoch / kMicrosPerSecond);
  std::int64_t shift = 0;
  if (kind == Kind::kTimestamp) {
    shift = found->lookup(cctz::time_point<cctz::seconds>(cctz::seconds(seconds))).offset;
  } else {
    const cctz::time_zone::civil_lookup instants = found->lookup(cctz::civil_second() + seconds);
    shift = std::max(instants.pre, instants.post).time_since_epoch().count() - seconds;
  }
  return checked_timestamp(kind, civil.days(), civil.micros + (shift * kMicrosPerSecond));
}

}  // namespace tailrace::transform

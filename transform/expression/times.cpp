// Arithmetic on dates and times. One that has a zone is taken in UTC.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <sstream>

#include "base/text.h"
#include "config/options.h"
#include "transform/expression/casts.h"
#include "transform/expression/civil.h"
#include "transform/expression/function.h"

namespace tailrace::transform {
namespace {

struct Span {
  std::int64_t months = 0;
  std::int64_t micros = 0;
};

struct TimeUnit {
  std::string_view name;
  Span span;
};

constexpr std::array kTimeUnits = {TimeUnit{"year", {12, 0}},
                                   TimeUnit{"quarter", {3, 0}},
                                   TimeUnit{"month", {1, 0}},
                                   TimeUnit{"week", {0, 7 * kMicrosPerDay}},
                                   TimeUnit{"day", {0, kMicrosPerDay}},
                                   TimeUnit{"hour", {0, kMicrosPerHour}},
                                   TimeUnit{"minute", {0, 60 * kMicrosPerSecond}},
                                   TimeUnit{"second", {0, kMicrosPerSecond}},
                                   TimeUnit{"millisecond", {0, 1000}},
                                   TimeUnit{"microsecond", {0, 1}}};

// In any case, and also in the plural.
template <typename Entries>
const auto& named_in(const Entries& entries, std::string_view given, std::size_t at) {
  std::string name = lower_case(given);
  if (name.ends_with('s')) name.pop_back();
  std::vector<std::string> known;
  for (const auto& each : entries) {
    if (each.name == name) return each;
    known.emplace_back(each.name);
  }
  throw Mistake(at, fmt::format(R"(there is no unit "{}")", given), config::suggest(given, known));
}

Span unit_of(const Call& call) {
  return named_in(kTimeUnits, call.literal(0, "the unit"), call.arguments[0].at).span;
}

Span times(const Span& span, std::int64_t count) {
  Span result;
  if (__builtin_mul_overflow(span.months, count, &result.months) ||
      __builtin_mul_overflow(span.micros, count, &result.micros))
    throw BadValue("a date is out of range");
  return result;
}

Value shift(const Value& value, const Span& span) {
  if (value.number == kInfinity || value.number == kMinusInfinity) return value;
  const Civil moved = Civil::of(value).plus_months(span.months);
  const Kind kind = value.kind == Kind::kDate ? Kind::kTimestamp : value.kind;
  const Value result = checked_timestamp(kind, moved.days() + (span.micros / kMicrosPerDay),
                                         moved.micros + (span.micros % kMicrosPerDay));
  return value.kind == Kind::kDate ? Civil::of(result).as(Kind::kDate) : result;
}

template <int Sign>
Body by_interval(Call& call) {
  const std::size_t at = call.arguments[1].at;
  const auto wrong = [&] {
    return Mistake(at, "this is no interval", "write whole numbers with their units: '1 month 2 days'");
  };
  std::istringstream words(call.literal(1, "the interval"));
  Span sum;
  do {
    std::int32_t count = 0;
    std::string unit;
    Span part;
    if (!(words >> count >> unit)) throw wrong();
    const Span& each = named_in(kTimeUnits, unit, at).span;
    sum.months += each.months * Sign * count;
    if (__builtin_mul_overflow(each.micros * Sign, count, &part.micros) ||
        __builtin_add_overflow(sum.micros, part.micros, &sum.micros))
      throw wrong();
  } while (!(words >> std::ws).eof());
  return [sum](Arguments in, Frame&) { return shift(in[0], sum); };
}

Body date_add(Call& call) {
  const Span unit = unit_of(call);
  if (call.result.kind == Kind::kDate && unit.micros % kMicrosPerDay != 0)
    throw Mistake(call.at, "a date has no time of day", "cast it to timestamp first");
  return [unit](Arguments in, Frame&) { return shift(in[2], times(unit, in[1].number)); };
}

// Whole units, as an age is counted.
Body date_diff(Call& call) {
  return [unit = unit_of(call)](Arguments in, Frame&) {
    const Civil from = Civil::of(in[1]);
    const Civil to = Civil::of(in[2]);
    std::int64_t micros = 0;
    if (__builtin_sub_overflow(in[2].number, in[1].number, &micros) || micros == INT64_MIN)
      throw BadValue("a date is out of range");
    if (unit.months == 0) return Value::integer(micros / unit.micros);
    std::int64_t months = ((to.year - from.year) * 12) + to.month - from.month;
    const auto order = std::pair(to.day, to.micros) <=> std::pair(from.day, from.micros);
    if (months > 0 && std::is_lt(order)) --months;
    if (months < 0 && std::is_gt(order)) ++months;
    return Value::integer(months / unit.months);
  };
}

Body date_trunc(Call& call) {
  return [unit = unit_of(call)](Arguments in, Frame&) {
    Civil civil = Civil::of(in[1]);
    civil.micros -= civil.micros % (unit.months > 0 ? kMicrosPerDay : unit.micros);
    if (unit.months > 0) {
      civil.day = 1;
      civil.month -= static_cast<int>((civil.month - 1) % unit.months);
    }
    const Value start = civil.as(in[1].kind);
    return unit.micros > kMicrosPerDay ? shift(start, {0, (1 - civil.weekday()) * kMicrosPerDay}) : start;
  };
}

Civil thursday_of(const Civil& civil) { return Civil::of(checked_date(civil.days() + 4 - civil.weekday())); }
std::int64_t spoken_year(const Civil& civil) { return civil.year > 0 ? civil.year : civil.year - 1; }

struct DatePart {
  std::string_view name;
  std::int64_t (*of)(const Civil&);
};

constexpr std::array kDateParts = {
    DatePart{"year", spoken_year},
    DatePart{"isoyear", [](const Civil& civil) { return spoken_year(thursday_of(civil)); }},
    DatePart{"quarter", [](const Civil& civil) -> std::int64_t { return (civil.month + 2) / 3; }},
    DatePart{"month", [](const Civil& civil) -> std::int64_t { return civil.month; }},
    DatePart{"week",
             [](const Civil& civil) -> std::int64_t { return (thursday_of(civil).day_of_year() + 6) / 7; }},
    DatePart{"day", [](const Civil& civil) -> std::int64_t { return civil.day; }},
    DatePart{"doy", [](const Civil& civil) -> std::int64_t { return civil.day_of_year(); }},
    DatePart{"dow", [](const Civil& civil) -> std::int64_t { return civil.weekday() % 7; }},
    DatePart{"isodow", [](const Civil& civil) -> std::int64_t { return civil.weekday(); }},
    DatePart{"hour", [](const Civil& civil) { return civil.micros / kMicrosPerHour; }},
    DatePart{"minute", [](const Civil& civil) { return civil.micros / kMicrosPerSecond / 60 % 60; }},
    DatePart{"second", [](const Civil& civil) { return civil.micros / kMicrosPerSecond % 60; }},
    DatePart{"microsecond", [](const Civil& civil) { return civil.micros % (60 * kMicrosPerSecond); }},
    DatePart{"epoch", [](const Civil& civil) {
               return ((civil.days() - (kUnixEpoch / kMicrosPerDay)) * 86'400) +
                      (civil.micros / kMicrosPerSecond);
             }}};

Body date_part(Call& call) {
  const DatePart& part = named_in(kDateParts, call.literal(0, "the part"), call.arguments[0].at);
  if (call.arguments[1].type.kind == Kind::kTime &&
      (&part < &named_in(kDateParts, "hour", 0) || part.name == "epoch"))
    throw Mistake(call.arguments[0].at, "a time of day has no such part",
                  "choose from: hour, minute, second, microsecond");
  return [of = part.of](Arguments in, Frame&) { return Value::integer(of(Civil::of(in[1]))); };
}

std::int64_t micros_in(const Value& seconds, Frame& frame) {
  std::string digits(cast(seconds, decimal_type(13, 6), frame).bytes);
  std::erase(digits, '.');
  if (const std::optional<std::int64_t> micros = parse_number<std::int64_t>(digits)) return *micros;
  throw BadValue("a date is out of range");
}

Civil day_of(Arguments in) {
  const auto small = [](const Value& value) {
    return static_cast<int>(std::clamp<std::int64_t>(value.number, 0, 99));
  };
  if (in[0].number == 0) throw BadValue("there is no such date");
  return {in[0].number < 0 ? in[0].number + 1 : in[0].number, small(in[1]), small(in[2])};
}

Value make_time(Arguments in, Frame& frame) {
  return Value::of(Kind::kTime, clock_micros(in[0].number, in[1].number, micros_in(in[2], frame)));
}

Value plus_days(const Value& date, std::int64_t days, int sign) {
  return shift(date, times({0, sign * kMicrosPerDay}, days));
}

Value at_time_zone(Arguments in, Frame& /*frame*/) { return at_zone(in[1], in[0].bytes); }

Body check_zone_name(Call& call) {
  if (const std::optional<std::string>& name = call.arguments[0].literal; name && !is_zone(*name))
    throw Mistake(call.arguments[0].at, "there is no such time zone",
                  "write it as `timedatectl list-timezones` does, such as 'Europe/Berlin'");
  return {};
}

}  // namespace

std::vector<Function> time_functions() {
  using enum Kind;
  std::vector<Function> all = {
      {"+", kDate, {kDate, kInt}, [](Arguments in, Frame&) { return plus_days(in[0], in[1].number, 1); }},
      {"+", kDate, {kInt, kDate}, [](Arguments in, Frame&) { return plus_days(in[1], in[0].number, 1); }},
      {"-",
       kInt,
       {kDate, kDate},
       [](Arguments in, Frame&) {
         return Value::integer(Civil::of(in[0]).days() - Civil::of(in[1]).days());
       }},
      {"-", kDate, {kDate, kInt}, [](Arguments in, Frame&) { return plus_days(in[0], in[1].number, -1); }},
      {"+",
       kTimestamp,
       {kDate, kTime},
       [](Arguments in, Frame&) { return checked_timestamp(kTimestamp, in[0].number, in[1].number); }},
      {"make_date", kDate, {kInt, kInt, kInt}, [](Arguments in, Frame&) { return day_of(in).as(kDate); }},
      {"make_time", kTime, {kInt, kInt, kDecimal}, make_time},
      {"make_timestamp",
       kTimestamp,
       {kInt, kInt, kInt, kInt, kInt, kDecimal},
       [](Arguments in, Frame& frame) {
         return checked_timestamp(kTimestamp, day_of(in).days(), make_time(in.subspan(3), frame).number);
       }},
      {"to_timestamp",
       kTimestampTz,
       {kDecimal},
       [](Arguments in, Frame& frame) {
         return checked_timestamp(kTimestampTz, kUnixEpoch / kMicrosPerDay, micros_in(in[0], frame));
       }},
      {"timezone", kTimestampTz, {kText, kTimestamp}, at_time_zone, 0, Trait::kNone, check_zone_name},
      {"timezone", kTimestamp, {kText, kTimestampTz}, at_time_zone, 0, Trait::kNone, check_zone_name}};
  for (const Kind kind : {kTimestamp, kTimestampTz}) {
    all.push_back(prepared("+ interval", kind, {kind, kText}, by_interval<1>));
    all.push_back(prepared("- interval", kind, {kind, kText}, by_interval<-1>));
    all.push_back(prepared("date_diff", kInt, {kText, kind, kind}, date_diff));
  }
  for (const Kind kind : {kTimestamp, kTimestampTz, kDate}) {
    all.push_back(prepared("date_add", kind, {kText, kInt, kind}, date_add));
    all.push_back(prepared("date_trunc", kind, {kText, kind}, date_trunc));
  }
  for (const Kind kind : {kTimestamp, kTimestampTz, kTime})
    all.push_back(prepared("date_part", kInt, {kText, kind}, date_part));
  return all;
}

}  // namespace tailrace::transform

#include "capture/polling/stamps.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "model/value_text.h"

namespace tailrace::capture::cursor {
namespace {

// How much of "2026-12-31 23:59:59.999999" it takes to tell each.
constexpr std::size_t kDateLength = 10;
constexpr std::size_t kMinutesLength = 16;
constexpr std::size_t kSecondsLength = 19;
constexpr std::size_t kMillisLength = 23;
constexpr std::size_t kMicrosLength = 26;

// A number's size tells its unit: as seconds, each limit would be the year 5138.
struct Unit {
  long double per_micro;
  long double from;
  long double below;
};
constexpr std::array<Unit, 4> kUnits = {
    {{1e-6L, -1e11L, 1e11L}, {1e-3L, 1e11L, 1e14L}, {1, 1e14L, 1e17L}, {1e3L, 1e17L, 9e18L}}};

long double in_unit(Instant instant, const Unit& unit) {
  return static_cast<long double>(instant - kUnixEpoch) * unit.per_micro;
}

// Whole numbers stay whole, as an index of integers may not serve for any other.
std::string number_literal(long double number) {
  const long double whole = std::round(number);
  return std::abs(number - whole) < 1e-7L ? fmt::format("{:.0f}", whole) : fmt::format("{:.6f}", number);
}

std::optional<Instant> time_of_number(long double number) {
  const auto* const unit = std::ranges::find_if(
      kUnits, [&](const Unit& each) { return number >= each.from && number < each.below; });
  if (unit == kUnits.end()) return std::nullopt;
  return kUnixEpoch + std::llround(number / unit->per_micro);
}

std::optional<Instant> if_reached(std::optional<Instant> time, Instant present) {
  return time <= present ? time : std::nullopt;
}

// An offset at its end is passed over, as it is when the text is sorted.
std::optional<Instant> time_of_text(std::string_view text, Instant present) {
  text = text.substr(0, std::min(kMicrosLength, text.find_first_not_of("0123456789:.", kDateLength + 1)));
  const std::optional<Value> time = parse_temporal(Kind::kTimestamp, text);
  if (!time) return std::nullopt;
  if (text.size() <= kDateLength) return if_reached(time->number, present - kMicrosPerDay);
  return if_reached(time->number,
                    text.size() <= kMinutesLength ? present - (60 * kMicrosPerSecond) : present);
}

// Text past `from` and below `upper`, among the stamps that have `separator` before their time.
//
// Some spellings of `from` itself sort after it: those with more digits or an offset, and even later those
// with fewer digits and a Z. All the rows that share the last stamp would be read in every poll.
void add_text_ranges(std::vector<Range>& ranges, const std::string& name, Instant from, char separator,
                     const std::string& upper) {
  std::string text;
  put_instant(text, from);
  text[kDateLength] = separator;
  std::string lower = text.substr(0, kMicrosLength) + "~";
  for (const std::size_t length : {kMillisLength, kSecondsLength}) {
    const std::string twin = text.substr(0, length) + "Z";
    ranges.push_back({fmt::format("{} > '{}'", name, lower), fmt::format("{} < '{}'", name, twin)});
    lower = twin;
  }
  ranges.push_back({fmt::format("{} > '{}'", name, lower), upper});
}

}  // namespace

std::string Range::condition() const {
  return lower.empty() || upper.empty() ? lower + upper : lower + " AND " + upper;
}

Stamps::Stamps(const db::Database& database, const db::ColumnInfo& column, bool is_untyped)
    : name_("t." + database.quote(column.name)),
      kind_(column.type.kind),
      has_times_(!is_untyped &&
                 (kind_ == Kind::kDate || kind_ == Kind::kTimestamp || kind_ == Kind::kTimestampTz)),
      has_text_(is_untyped),
      has_numbers_(is_untyped ? kind_ != Kind::kText
                              : kind_ == Kind::kInt || kind_ == Kind::kUnsigned || kind_ == Kind::kDecimal ||
                                    kind_ == Kind::kFloat64),
      is_untyped_(is_untyped) {}

// A date is reached when its day is over.
std::optional<Instant> Stamps::time_of(const Value& value, const Present& present) {
  switch (value.kind) {
    case Kind::kTimestampTz:
      return if_reached(value.number, present.zoned);
    case Kind::kTimestamp:
      return if_reached(value.number, present.unzoned);
    case Kind::kDate:
      return if_reached(std::clamp<std::int64_t>(value.number, -1'000'000, 1'000'000) * kMicrosPerDay,
                        present.unzoned - kMicrosPerDay);
    case Kind::kText:
      return time_of_text(value.bytes, present.unzoned);
    case Kind::kInt:
    case Kind::kUnsigned:
    case Kind::kFloat64:
    case Kind::kDecimal:
      return if_reached(time_of_number(parse_number<long double>(to_text(value)).value_or(NAN)),
                        present.zoned);
    default:
      return std::nullopt;
  }
}

std::string Stamps::compare(std::string_view sign, Instant instant, char separator) const {
  std::string text;
  put_temporal(text, Value::of(Kind::kTimestamp, instant), separator);
  if (has_times_ && kind_ == Kind::kDate) text.resize(kDateLength);
  return fmt::format("{} {} '{}'", name_, sign, text);
}

std::vector<Range> Stamps::after(Instant from) const {
  if (has_times_) return {{.lower = compare(">", from, ' ')}};
  std::vector<Range> ranges;
  if (has_text_) {
    // Within a day, all times that follow a space sort before those that follow a T.
    const std::string day = to_text(Value::of(Kind::kTimestamp, from)).substr(0, kDateLength);
    add_text_ranges(ranges, name_, from, ' ', fmt::format("{} < '{}T'", name_, day));
    add_text_ranges(ranges, name_, from, 'T', {});
  }
  if (!has_numbers_) return ranges;
  for (const Unit& unit : kUnits) {
    long double lower = in_unit(from, unit);
    if (kind_ != Kind::kFloat64 && kind_ != Kind::kDecimal && !is_untyped_) lower = std::floor(lower + 1e-7L);
    ranges.push_back({fmt::format("{} {} {}", name_, lower < unit.from ? ">=" : ">",
                                  number_literal(std::max(lower, unit.from))),
                      fmt::format("{} < {}", name_, number_literal(unit.below))});
  }
  return ranges;
}

std::vector<Range> Stamps::until(const Present& present) const {
  const Instant now = has_times_ && kind_ == Kind::kTimestampTz ? present.zoned : present.unzoned;
  std::vector<Range> ranges;
  if (has_times_ || has_text_) {
    for (const Instant limit : {now, now - kMicrosPerDay})
      ranges.push_back({.upper = compare("<=", limit, ' ')});
  }
  if (has_text_) ranges.push_back({.upper = compare("<=", now, 'T')});
  if (!has_numbers_) return ranges;
  for (const Unit& unit : kUnits)
    ranges.push_back(
        {.upper = fmt::format("{} <= {}", name_, number_literal(std::floor(in_unit(present.zoned, unit))))});
  return ranges;
}

}  // namespace tailrace::capture::cursor

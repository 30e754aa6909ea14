#include "config/schedule.h"

#include <cctz/time_zone.h>
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <sstream>

#include "base/error.h"
#include "base/text.h"

namespace tailrace::config {
namespace {

struct Field {
  std::string_view name;
  unsigned first;
  unsigned last;
  std::string_view words;  // Three letters each, from `first` on.
};

constexpr std::array kFields = {Field{"minute", 0, 59}, Field{"hour", 0, 23}, Field{"day", 1, 31},
                                Field{"month", 1, 12, "jan feb mar apr may jun jul aug sep oct nov dec"},
                                Field{"weekday", 0, 7, "sun mon tue wed thu fri sat"}};

Error bad_schedule(const std::string& reason) {
  return {Fault::kConfig, "schedule " + reason,
          R"(write minute, hour, day, month and weekday, such as "30 2 * * mon-fri"; or "@daily")"};
}

unsigned parse_value(const Field& field, std::string_view text) {
  std::optional<unsigned> value = parse_number<unsigned>(text);
  const std::size_t word = text.size() >= 3 ? field.words.find(text.substr(0, 3)) : std::string_view::npos;
  if (word % 4 == 0) value = field.first + static_cast<unsigned>(word / 4);
  if (value && *value >= field.first && *value <= field.last) return *value;
  throw bad_schedule(fmt::format("has \"{}\" for the {}, which goes from {} to {}", text, field.name,
                                 field.first, field.last));
}

std::bitset<64> parse_field(const Field& field, std::string_view text) {
  std::bitset<64> values;
  for (const std::string_view item : split(text, ',')) {
    const std::size_t slash = item.find('/');
    const bool has_step = slash != std::string_view::npos;
    const std::string_view range = item.substr(0, slash);
    const unsigned step = has_step ? parse_value({"step", 1, field.last}, item.substr(slash + 1)) : 1;
    const std::size_t dash = range.find('-');
    const unsigned first = range == "*" ? field.first : parse_value(field, range.substr(0, dash));
    unsigned last = range == "*" || has_step ? field.last : first;
    if (dash != std::string_view::npos) last = parse_value(field, range.substr(dash + 1));
    if (last == 0 && first > 0 && field.name == "weekday") last = field.last;
    if (last < first) throw bad_schedule(fmt::format("has the backward range \"{}\"", range));
    for (unsigned value = first; value <= last; value += step) values.set(value);
  }
  return values;
}

std::vector<std::string> split_fields(std::string_view expression) {
  static const std::map<std::string, std::string> shorthands = {
      {"@hourly", "0 * * * *"},  {"@daily", "0 0 * * *"},   {"@midnight", "0 0 * * *"},
      {"@weekly", "0 0 * * 0"},  {"@monthly", "0 0 1 * *"}, {"@yearly", "0 0 1 1 *"},
      {"@annually", "0 0 1 1 *"}};
  const std::string lower = lower_case(expression);
  std::istringstream words(shorthands.contains(lower) ? shorthands.at(lower) : lower);
  std::vector<std::string> fields;
  for (std::string word; words >> word;) fields.push_back(word);
  if (fields.size() != kFields.size())
    throw bad_schedule(fmt::format("has {} field(s), not 5", fields.size()));
  return fields;
}

cctz::time_zone load_zone(const std::string& name) {
  if (name.empty()) return cctz::local_time_zone();
  cctz::time_zone zone;
  const bool is_path = name.starts_with('/') || name.find_first_of(".:") != std::string::npos;
  if (!is_path && cctz::load_time_zone(name, &zone)) return zone;
  throw Error(Fault::kConfig, fmt::format("there is no time zone \"{}\"", name),
              R"(write it as `timedatectl list-timezones` does, such as "Europe/Berlin" or "UTC")");
}

cctz::time_point<cctz::seconds> to_point(Instant instant) {
  return cctz::time_point<cctz::seconds>(cctz::seconds((instant - kUnixEpoch) / kMicrosPerSecond));
}

Instant to_instant(cctz::time_point<cctz::seconds> point) {
  return kUnixEpoch + (point.time_since_epoch().count() * kMicrosPerSecond);
}

}  // namespace

void check_zone(const std::string& zone) { load_zone(zone); }

std::int64_t zone_offset(const std::string& zone, Instant instant) {
  return load_zone(zone).lookup(to_point(instant)).offset * kMicrosPerSecond;
}

Schedule::Schedule(std::string_view expression) {
  const std::vector<std::string> fields = split_fields(expression);
  std::size_t at = 0;
  for (Values* values : {&minutes_, &hours_, &days_, &months_, &weekdays_}) {
    *values = parse_field(kFields.at(at), fields[at]);
    ++at;
  }
  if (weekdays_[7]) weekdays_.set(0);
  either_day_ = !fields[2].starts_with('*') && !fields[4].starts_with('*');
  for (cctz::civil_day day(2000, 1, 1); day.year() == 2000; ++day) {
    if (months_[static_cast<std::size_t>(day.month())] &&
        (either_day_ || days_[static_cast<std::size_t>(day.day())]))
      return;
  }
  throw bad_schedule("names a day that its month never has");
}

bool Schedule::takes_day(int month, int day, int weekday) const {
  const bool by_day = days_[static_cast<std::size_t>(day)];
  const bool by_weekday = weekdays_[static_cast<std::size_t>(weekday)];
  return months_[static_cast<std::size_t>(month)] &&
         (either_day_ ? by_day || by_weekday : by_day && by_weekday);
}

Instant Schedule::next_after(Instant instant, const std::string& zone_name) const {
  constexpr int kLongestShiftMinutes = 180;
  const cctz::time_zone zone = load_zone(zone_name);
  Instant next = kInfinity;
  const auto consider = [&](cctz::time_point<cctz::seconds> point) {
    if (to_instant(point) > instant) next = std::min(next, to_instant(point));
  };
  // Around a change of the clocks, a later minute on the wall can be an earlier instant.
  int minutes_past_first = 0;
  for (auto minute = cctz::civil_minute(cctz::convert(to_point(instant), zone)) - kLongestShiftMinutes;
       minutes_past_first < kLongestShiftMinutes; ++minute) {
    if (next != kInfinity) ++minutes_past_first;
    if (!takes_day(minute.month(), minute.day(),
                   (static_cast<int>(cctz::get_weekday(cctz::civil_day(minute))) + 1) % 7)) {
      minute = cctz::civil_minute(cctz::civil_day(minute) + 1) - 1;
      continue;
    }
    if (!hours_[static_cast<std::size_t>(minute.hour())] ||
        !minutes_[static_cast<std::size_t>(minute.minute())])
      continue;
    const cctz::time_zone::civil_lookup found = zone.lookup(cctz::civil_second(minute));
    consider(found.kind == cctz::time_zone::civil_lookup::SKIPPED ? found.trans : found.pre);
    if (found.kind == cctz::time_zone::civil_lookup::REPEATED && hours_.count() == 24) consider(found.post);
  }
  return next;
}

}  // namespace tailrace::config

#include "kafka/formats/connect/postgres_text.h"

#include "base/text.h"
#include "model/calendar.h"

namespace tailrace::kafka::connect {
namespace {

// Takes a quoted item, or a bare one up to a comma.
std::optional<std::string> take_item(std::string_view& text) {
  if (!text.starts_with('"')) {
    const std::string_view bare = text.substr(0, text.find(','));
    text.remove_prefix(bare.size());
    return bare == "NULL" ? std::nullopt : std::optional(std::string(bare));
  }
  std::string item;
  std::size_t at = 1;
  for (; at < text.size() && text[at] != '"'; ++at)
    item += text[text[at] == '\\' && at + 1 < text.size() ? ++at : at];
  text.remove_prefix(std::min(at + 1, text.size()));
  return item;
}

// [+-]H[:MM[:SS[.F]]], with any number of hours.
std::optional<std::int64_t> clock_micros(std::string_view text) {
  const bool is_negative = text.starts_with('-');
  text.remove_prefix(is_negative || text.starts_with('+') ? 1 : 0);
  const std::size_t colon = std::min(text.find(':'), text.size());
  std::string rest = "00" + std::string(text.substr(colon));
  while (rest.size() < 8) rest += ":00";
  const std::optional<std::int64_t> hours = parse_number<std::int64_t>(text.substr(0, colon));
  const std::optional<Value> time = parse_temporal(Kind::kTime, rest);
  if (!hours || !time) return std::nullopt;
  return (is_negative ? -1 : 1) * ((*hours * kMicrosPerHour) + time->number);
}

}  // namespace

std::optional<Items> array_items(std::string_view text) {
  if (!text.starts_with('{') || text.starts_with("{{") || !text.ends_with('}')) return std::nullopt;
  Items items;
  for (text = text.substr(1, text.size() - 2); !text.empty();
       text.remove_prefix(std::min<std::size_t>(1, text.size())))
    items.push_back(take_item(text));
  return items;
}

Items hstore_items(std::string_view text) {
  Items items;
  for (; !text.empty(); text.remove_prefix(std::min<std::size_t>(2, text.size())))
    items.push_back(take_item(text));
  return items;
}

std::optional<std::int64_t> interval_micros(std::string_view text) {
  constexpr std::int64_t kMicrosPerMonth = 36'525 * kMicrosPerDay / 1200;
  std::int64_t sum = 0;
  const std::vector<std::string_view> words = split(text, ' ');
  for (std::size_t at = 0; at < words.size(); at += 2) {
    std::int64_t unit = 1;
    std::optional<std::int64_t> count;
    if (at + 1 == words.size()) {
      count = clock_micros(words[at]);
    } else {
      count = parse_number<std::int64_t>(words[at].substr(words[at].starts_with('+') ? 1 : 0));
      unit = words[at + 1].starts_with("day")
                 ? kMicrosPerDay
                 : kMicrosPerMonth * (words[at + 1].starts_with("year") ? 12 : 1);
    }
    if (!count || __builtin_mul_overflow(*count, unit, &unit) || __builtin_add_overflow(sum, unit, &sum))
      return std::nullopt;
  }
  return sum;
}

std::optional<std::int64_t> utc_micros(std::string_view text) {
  const std::size_t sign = text.find_first_of("+-");
  if (sign == std::string_view::npos) return std::nullopt;
  const std::optional<std::int64_t> local = clock_micros(text.substr(0, sign));
  const std::optional<std::int64_t> offset = clock_micros(text.substr(sign));
  if (!local || !offset) return std::nullopt;
  return (*local - *offset + kMicrosPerDay) % kMicrosPerDay;
}

}  // namespace tailrace::kafka::connect

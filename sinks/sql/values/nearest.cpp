#include "sinks/sql/values/nearest.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cmath>

#include "base/text.h"
#include "db/exact.h"
#include "db/spelt_values.h"
#include "model/calendar.h"
#include "model/value_text.h"

namespace tailrace::sinks {
namespace {

// The digits of a number, or of a text that is one. An infinite one gets more than any limit allows.
std::optional<std::string> number_digits(const Value& value) {
  constexpr std::size_t kBeyondLimits = 1001;
  if (value.kind == Kind::kBool) return std::to_string(value.number);
  if (value.kind == Kind::kBytes) return std::nullopt;
  std::string scratch;
  const std::string_view text = db::decimal_digits(value, scratch);
  if (text == "Infinity" || text == "-Infinity")
    return (text.starts_with('-') ? "-" : "") + std::string(kBeyondLimits, '9');
  return db::money_amount(text);
}

// Halves go away from zero.
std::string round_digits(std::string_view digits, std::size_t scale) {
  const bool is_negative = digits.starts_with('-');
  const std::vector<std::string_view> parts = split(digits.substr(is_negative ? 1 : 0), '.');
  std::string fraction(parts.size() > 1 ? parts[1] : "");
  const bool goes_up = fraction.size() > scale && fraction[scale] >= '5';
  fraction.resize(scale, '0');
  std::string all = fmt::format("0{}{}", parts[0], fraction);
  if (goes_up) {
    const std::size_t last = all.find_last_not_of('9');
    ++all[last];
    all.replace(last + 1, std::string::npos, all.size() - last - 1, '0');
  }
  const std::size_t first = all.find_first_not_of('0');
  all.erase(0, std::min(first, all.size() - scale - 1));
  if (scale > 0) all.insert(all.size() - scale, ".");
  return is_negative && first != std::string::npos ? '-' + all : all;
}

Value nearest_integer(const std::string& digits, const Type& type) {
  const std::string whole = round_digits(digits, 0);
  const bool is_negative = whole.starts_with('-');
  if (type.kind == Kind::kBool) return Value::of(Kind::kBool, whole == "0" ? 0 : 1);
  if (!type.is(TypeFamily::kInteger)) return {};
  const auto unused_bits = static_cast<unsigned>(64 - type.width + (type.is_unsigned ? 0 : 1));
  const std::uint64_t highest = UINT64_MAX >> unused_bits;
  if (is_negative) {
    const std::int64_t lowest = type.is_unsigned ? 0 : static_cast<std::int64_t>(~highest);
    return Value::integer(std::max(parse_number<std::int64_t>(whole).value_or(lowest), lowest));
  }
  const std::uint64_t number = std::min(parse_number<std::uint64_t>(whole).value_or(highest), highest);
  return Value::of(type.kind, static_cast<std::int64_t>(number));
}

Value nearest_decimal(const std::string& digits, const Type& type, std::string& scratch) {
  if (!type.precision) return Value::of(Kind::kDecimal, scratch = digits);
  if (type.scale < 0 || type.scale > *type.precision) return {};
  const auto scale = static_cast<std::size_t>(type.scale);
  scratch = round_digits(type.is_unsigned && digits.starts_with('-') ? "0" : digits, scale);
  if (!db::fits_numeric(scratch, *type.precision, type.scale)) {
    const std::string whole(static_cast<std::size_t>(*type.precision - type.scale), '9');
    scratch = round_digits(
        fmt::format("{}{}.{}", digits.starts_with('-') ? "-" : "", whole, std::string(scale, '9')), scale);
  }
  return Value::of(Kind::kDecimal, scratch);
}

Value nearest_float(const std::string& digits, const Type& type) {
  const bool is_narrow = type.kind == Kind::kFloat32;
  const double highest = is_narrow ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max();
  const bool is_tiny = digits.starts_with("0.") || digits.starts_with("-0.");
  const double beyond = is_tiny ? 0 : std::copysign(highest, digits.starts_with('-') ? -1.0 : 1.0);
  const double real =
      std::clamp(parse_number<double>(digits).value_or(beyond), type.is_unsigned ? 0 : -highest, highest);
  return is_narrow ? Value::float32(static_cast<float>(real)) : Value::float64(real);
}

Value nearest_number(const Value& value, const Type& type, std::string& scratch) {
  const std::optional<std::string> digits = number_digits(value);
  if (!digits) return {};
  if (type.is(TypeFamily::kMoney)) {
    scratch = round_digits(*digits, static_cast<std::size_t>(type.precision.value_or(2)));
    return Value::of(Kind::kDecimal, scratch);
  }
  if (type.kind == Kind::kDecimal) return nearest_decimal(*digits, type, scratch);
  return type.kind == Kind::kFloat32 || type.kind == Kind::kFloat64 ? nearest_float(*digits, type)
                                                                    : nearest_integer(*digits, type);
}

// 2020-00-15 becomes 2020-01-15, and 2023-02-31 the last day of that month.
std::string with_real_day(std::string_view text) {
  namespace chrono = std::chrono;
  constexpr std::size_t kDateLength = 10;
  if (text.size() < kDateLength || text[4] != '-' || text[7] != '-') return std::string(text);
  const auto year = parse_number<int>(text.substr(0, 4));
  const auto month = parse_number<unsigned>(text.substr(5, 2));
  const auto day = parse_number<unsigned>(text.substr(8, 2));
  if (!year || !month || !day) return std::string(text);
  if (*year == 0) return "0001-01-01";
  const unsigned real_month = std::clamp(*month, 1U, 12U);
  const auto last_day =
      static_cast<unsigned>((chrono::year(*year) / chrono::month(real_month) / chrono::last).day());
  return fmt::format("{:04}-{:02}-{:02}{}", *year, real_month, std::clamp(*day, 1U, last_day),
                     text.substr(kDateLength));
}

// Rounding down never moves a time into the next day.
std::int64_t floor_to(std::int64_t micros, std::int64_t step) {
  return micros - (((micros % step) + step) % step);
}

std::int64_t finest_step(const Type& type) {
  if (type.kind == Kind::kDate) return kMicrosPerDay;
  std::int64_t step = 1;
  for (int decimals = type.precision.value_or(0); decimals < 6; ++decimals) step *= 10;
  return step;
}

Value nearest_moment(const Value& value, const Type& type) {
  constexpr std::int64_t kFirstDay = -730'119;  // 0001-01-01.
  constexpr std::int64_t kEndDay = 2'921'940;   // 10000-01-01.
  const bool is_spelt = value.kind == Kind::kText || value.kind == Kind::kOther;
  const std::optional<Value> moment =
      is_spelt ? parse_temporal(Kind::kTimestampTz, with_real_day(value.bytes)) : value;
  if (!moment || moment->kind < Kind::kDate || moment->kind == Kind::kTime ||
      moment->kind > Kind::kTimestampTz)
    return {};
  Instant micros = moment->number;
  if (moment->kind == Kind::kDate) micros = std::clamp(micros, kFirstDay, kEndDay) * kMicrosPerDay;
  const bool is_short = type.width == 32;  // It counts seconds from 1970.
  const Instant first = is_short ? kUnixEpoch + kMicrosPerSecond : kFirstDay * kMicrosPerDay;
  const Instant end = is_short ? kUnixEpoch + (kMicrosPerSecond << 31U) : kEndDay * kMicrosPerDay;
  micros = floor_to(std::clamp(micros, first, end - 1), finest_step(type));
  return Value::of(type.kind, type.kind == Kind::kDate ? micros / kMicrosPerDay : micros);
}

Value nearest_time(const Value& value, const Type& type, const HoldsValue& holds) {
  const std::optional<Value> time = db::exact_temporal(Kind::kTime, value);
  if (!time) return {};
  const Value cut = Value::of(Kind::kTime, time->number - (time->number % finest_step(type)));
  if (holds(cut)) return cut;
  return Value::of(Kind::kTime, std::clamp<std::int64_t>(cut.number, 0, kMicrosPerDay - finest_step(type)));
}

Value nearest_bytes(const Value& value, const Type& type, std::string& scratch) {
  if (!holds_bytes(value.kind)) return {};
  const auto room = static_cast<std::size_t>(type.length.value_or(type.max_bytes.value_or(INT32_MAX)));
  scratch = value.bytes.substr(0, room);
  if (type.is(TypeFamily::kPaddedBytes)) scratch.resize(room);
  return Value::of(Kind::kBytes, scratch);
}

// Takes one character from the front, or U+FFFD for a byte that starts none.
std::string_view take_character(std::string_view& text) {
  const auto length = static_cast<std::size_t>(std::countl_one(static_cast<unsigned char>(text[0])));
  const std::string_view character = text.substr(0, std::max<std::size_t>(length, 1));
  const bool is_sound = is_utf8(character);
  text.remove_prefix(is_sound ? character.size() : 1);
  return is_sound ? character : "\ufffd";
}

Value nearest_text(const Value& value, const Type& type, const HoldsValue& holds, std::string& scratch) {
  if (type.has_labels()) return {};
  const std::string whole =
      holds_bytes(value.kind) && value.kind != Kind::kUuid ? std::string(value.bytes) : to_text(value);
  const auto most_bytes = static_cast<std::size_t>(type.max_bytes.value_or(INT32_MAX));
  scratch.clear();
  std::string_view rest = whole;
  for (int room = type.length.value_or(INT32_MAX); room > 0 && !rest.empty();) {
    std::string_view character = take_character(rest);
    const bool may_be_lacking = character.size() > 1 || character[0] == '\0';
    if (may_be_lacking && !holds(Value::text(character))) character = character[0] == '\0' ? "" : "?";
    if (scratch.size() + character.size() > most_bytes) break;
    scratch += character;
    room -= character.empty() ? 0 : 1;
  }
  if (type.is(TypeFamily::kPaddedText)) scratch.resize(scratch.find_last_not_of(' ') + 1);
  return Value::text(scratch);
}

Value nearest_candidate(const Value& value, const Type& type, const HoldsValue& holds, std::string& scratch) {
  if ((type.kind >= Kind::kBool && type.kind <= Kind::kFloat64) || type.kind == Kind::kDecimal ||
      type.is(TypeFamily::kMoney))
    return nearest_number(value, type, scratch);
  switch (type.kind) {
    case Kind::kDate:
    case Kind::kTimestamp:
    case Kind::kTimestampTz:
      return nearest_moment(value, type);
    case Kind::kTime:
      return nearest_time(value, type, holds);
    case Kind::kBytes:
      return nearest_bytes(value, type, scratch);
    case Kind::kText:
      return nearest_text(value, type, holds, scratch);
    case Kind::kJson:
      if (value.kind != Kind::kJson && value.kind != Kind::kText) return {};
      return Value::of(Kind::kJson, scratch = db::without_json_zeros(value.bytes));
    default:
      return {};
  }
}

}  // namespace

Value nearest_value(const Value& value, const Type& type, const HoldsValue& holds, std::string& scratch) {
  const Value candidate = nearest_candidate(value, type, holds, scratch);
  return candidate.is_null() || holds(candidate) ? candidate : Value();
}

}  // namespace tailrace::sinks

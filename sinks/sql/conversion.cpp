#include "sinks/sql/conversion.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "db/exact.h"
#include "model/calendar.h"
#include "model/value_text.h"
#include "model/widening.h"

namespace tailrace::sinks {
namespace {

// A source without types names none, and its columns hold every value of their kind.
bool takes_type(const Type& type, std::string_view narrow) {
  return type.builtin.empty() || holds_all_of(type.builtin, narrow);
}

// The digits of a number, or of a text that is nothing else.
std::optional<std::string> digits_of(const Value& value) {
  std::string scratch;
  std::string digits = value.kind == Kind::kBool ? std::to_string(value.number)
                                                 : std::string(db::decimal_digits(value, scratch));
  const std::vector<std::string_view> parts =
      split(std::string_view(digits).substr(digits.starts_with('-') ? 1 : 0), '.');
  const auto is_digits = [](std::string_view part) {
    return !part.empty() && part.find_first_not_of("0123456789") == std::string_view::npos;
  };
  if (value.kind == Kind::kBytes || parts.size() > 2 || !std::ranges::all_of(parts, is_digits))
    return std::nullopt;
  return digits;
}

std::optional<Value> as_integer(const std::string& digits, const Type& type) {
  constexpr std::array<std::pair<std::string_view, unsigned>, 5> kSizes = {
      {{"tinyint", 8}, {"smallint", 16}, {"mediumint", 24}, {"int", 32}, {"bigint", 64}}};
  const std::optional<std::int64_t> whole = db::exact_integer(Value::of(Kind::kDecimal, digits));
  if (!whole) return std::nullopt;
  if (type.kind == Kind::kBool)
    return *whole == 0 || *whole == 1 ? std::optional(Value::of(Kind::kBool, *whole)) : std::nullopt;
  const auto needed =
      static_cast<unsigned>(std::bit_width(static_cast<std::uint64_t>(*whole < 0 ? ~*whole : *whole)));
  for (const auto& [name, bits] : kSizes) {
    if ((needed < bits && takes_type(type, name)) ||
        (*whole >= 0 && needed <= bits && takes_type(type, fmt::format("{} unsigned", name))))
      return Value::of(type.kind, *whole);
  }
  return std::nullopt;
}

std::optional<Value> as_decimal(const std::string& digits, const Type& type, std::string& scratch) {
  scratch = without_last_zeros(digits);
  const std::size_t start = std::min(scratch.find_first_not_of("-0"), scratch.size());
  const std::size_t point = std::min(scratch.find('.'), scratch.size());
  const std::size_t scale = scratch.size() - std::min(point + 1, scratch.size());
  if (!takes_type(type, fmt::format("numeric({},{}){}", point - start + scale, scale,
                                    digits[0] == '-' ? "" : " unsigned")))
    return std::nullopt;
  scratch = digits;
  return Value::of(Kind::kDecimal, scratch);
}

std::optional<Value> as_float(const std::string& digits, const Type& type) {
  const Value wide = Value::float64(parse_number<double>(digits).value_or(0));
  const Value narrow = Value::float32(parse_number<float>(digits).value_or(0));
  const bool is_narrow = type.kind == Kind::kFloat32;
  const bool rounds = type.builtin.find('(') != std::string::npos;
  if (rounds || (is_narrow ? to_text(narrow) : digits_of(wide)) != without_last_zeros(digits))
    return std::nullopt;
  return is_narrow ? narrow : wide;
}

std::optional<Value> as_text(const Value& value, const Type& type, std::string& scratch) {
  scratch = to_text(value);
  const bool is_ascii =
      std::ranges::all_of(scratch, [](unsigned char each) { return each > 0 && each < 0x80; });
  const bool has_charset = type.declared.find(" COLLATE ") != std::string::npos;
  const bool is_plain = type.builtin.empty() || type.is_computed || type.declared.starts_with(type.builtin);
  const bool is_padded = type.builtin.starts_with("char") && !scratch.ends_with(' ');
  const auto length =
      std::ranges::count_if(scratch, [](unsigned char each) { return (each & 0xc0U) != 0x80U; });
  const bool fits = takes_type(type, fmt::format("varchar({})", length)) ||
                    (is_padded && takes_type(type, fmt::format("char({})", length)));
  if (!is_plain || !fits || !is_utf8(scratch) ||
      (!is_ascii && has_charset && type.declared.find(" utf8mb4") == std::string::npos))
    return std::nullopt;
  return Value::text(scratch);
}

std::optional<Value> as_moment(const Value& value, const Type& type) {
  std::optional<Value> moment = value;
  if (value.kind == Kind::kText || value.kind == Kind::kOther)
    moment = parse_temporal(type.kind, value.bytes);
  if (!moment ||
      (moment->kind != Kind::kDate && moment->kind != Kind::kTimestamp && moment->kind != Kind::kTimestampTz))
    return std::nullopt;
  if (moment->number == kInfinity || moment->number == kMinusInfinity)
    return Value::of(type.kind, moment->number);
  Instant micros = moment->number;
  if (moment->kind == Kind::kDate && __builtin_mul_overflow(micros, kMicrosPerDay, &micros))
    return std::nullopt;
  if (type.kind == Kind::kDate)
    return micros % kMicrosPerDay == 0 ? std::optional(Value::of(Kind::kDate, micros / kMicrosPerDay))
                                       : std::nullopt;
  // A type without a precision has six decimals if it names a zone, and else none.
  const std::size_t open = type.builtin.find('(');
  const int usual = type.builtin.ends_with("zone") ? 6 : 0;
  const bool is_short =
      type.kind == Kind::kTimestampTz && !type.builtin.ends_with("zone");  // It ends in 2038.
  if (!db::fits_fraction(micros, open == std::string::npos ? usual : type.builtin[open + 1] - '0') ||
      (is_short && (micros <= kUnixEpoch || micros > kUnixEpoch + (INT32_MAX * kMicrosPerSecond))))
    return std::nullopt;
  return Value::of(type.kind, micros);
}

std::optional<Value> as_uuid(const Value& value, std::string& scratch) {
  scratch = value.kind == Kind::kText ? from_hex(value.bytes).value_or("") : "";
  return scratch.size() == kUuidBytes ? std::optional(Value::of(Kind::kUuid, scratch)) : std::nullopt;
}

std::optional<Value> as_number(const Value& value, const Type& type, std::string& scratch) {
  const std::optional<std::string> digits = digits_of(value);
  if (!digits) return std::nullopt;
  if (type.kind == Kind::kDecimal) return as_decimal(*digits, type, scratch);
  return type.kind == Kind::kFloat32 || type.kind == Kind::kFloat64 ? as_float(*digits, type)
                                                                    : as_integer(*digits, type);
}

}  // namespace

std::optional<Value> convert_exactly(const Value& value, const Type& type, std::string& scratch) {
  if (value.is_null()) return value;
  if ((type.kind >= Kind::kBool && type.kind <= Kind::kFloat64) || type.kind == Kind::kDecimal)
    return as_number(value, type, scratch);
  switch (type.kind) {
    case Kind::kText:
      return as_text(value, type, scratch);
    case Kind::kDate:
    case Kind::kTimestamp:
    case Kind::kTimestampTz:
      return as_moment(value, type);
    case Kind::kUuid:
      return value.kind == Kind::kUuid ? value : as_uuid(value, scratch);
    case Kind::kJson:  // Not every type of JSON can hold a zero character.
      return value.kind == Kind::kJson && value.bytes.find("\\u0000") == std::string_view::npos
                 ? std::optional(value)
                 : std::nullopt;
    default:
      return type.builtin.empty() ? std::optional(value) : std::nullopt;
  }
}

}  // namespace tailrace::sinks

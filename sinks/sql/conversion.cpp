#include "sinks/sql/conversion.h"

#include <algorithm>

#include "base/text.h"
#include "db/exact.h"
#include "model/calendar.h"
#include "model/value_text.h"
#include "model/widening.h"

namespace tailrace::sinks {
namespace {

// A source without types names none, and its columns hold every value of their kind.
bool is_untyped(const Type& type) { return type.builtin.empty(); }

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
  const std::optional<std::int64_t> whole = db::exact_integer(Value::of(Kind::kDecimal, digits));
  if (!whole) return std::nullopt;
  if (type.kind == Kind::kBool)
    return *whole == 0 || *whole == 1 ? std::optional(Value::of(Kind::kBool, *whole)) : std::nullopt;
  if (!is_untyped(type) && !holds_integer(type, *whole)) return std::nullopt;
  return Value::of(type.kind, *whole);
}

std::optional<Value> as_decimal(const std::string& digits, const Type& type, std::string& scratch) {
  scratch = without_last_zeros(digits);
  const std::size_t start = std::min(scratch.find_first_not_of("-0"), scratch.size());
  const std::size_t point = std::min(scratch.find('.'), scratch.size());
  const std::size_t scale = scratch.size() - std::min(point + 1, scratch.size());
  const bool fits =
      holds_digits(type, static_cast<std::int64_t>(point - start), static_cast<std::int64_t>(scale)) &&
      (!type.is_unsigned || digits[0] != '-');
  if (!is_untyped(type) && !fits) return std::nullopt;
  scratch = digits;
  return Value::of(Kind::kDecimal, scratch);
}

std::optional<Value> as_float(const std::string& digits, const Type& type) {
  const Value wide = Value::float64(parse_number<double>(digits).value_or(0));
  const Value narrow = Value::float32(parse_number<float>(digits).value_or(0));
  const bool is_narrow = type.kind == Kind::kFloat32;
  const bool rounds = type.precision.has_value();
  if (rounds || (is_narrow ? to_text(narrow) : digits_of(wide)) != without_last_zeros(digits))
    return std::nullopt;
  return is_narrow ? narrow : wide;
}

std::optional<Value> as_text(const Value& value, const Type& type, std::string& scratch) {
  scratch = to_text(value);
  const bool is_ascii =
      std::ranges::all_of(scratch, [](unsigned char each) { return each > 0 && each < 0x80; });
  const auto length =
      std::ranges::count_if(scratch, [](unsigned char each) { return (each & 0xc0U) != 0x80U; });
  const bool loses_spaces = type.is(TypeFamily::kPaddedText) && scratch.ends_with(' ');
  const bool has_characters = is_ascii || type.collation.empty() || type.charset() == "utf8mb4";
  const bool fits =
      holds_characters(type, length) && !type.is_user_defined && !loses_spaces && has_characters;
  if (!is_utf8(scratch) || (!is_untyped(type) && !fits)) return std::nullopt;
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
  const bool is_short = type.width == 32;  // It ends in 2038.
  if (!db::fits_fraction(micros, type.precision.value_or(0)) ||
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
      return is_untyped(type) ? std::optional(value) : std::nullopt;
  }
}

}  // namespace tailrace::sinks

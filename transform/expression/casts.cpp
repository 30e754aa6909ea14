#include "transform/expression/casts.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "db/exact.h"
#include "model/value_text.h"
#include "transform/expression/civil.h"
#include "transform/expression/decimal.h"
#include "transform/expression/unicode.h"

namespace tailrace::transform {
namespace {

bool is_numeric(Kind kind) {
  return (kind >= Kind::kInt && kind <= Kind::kFloat64) || kind == Kind::kDecimal;
}
bool is_written(Kind kind) { return kind == Kind::kText || kind == Kind::kOther; }

BadValue is_no(Kind kind) { return BadValue("a value is no " + ValueType{kind}.text()); }

template <typename Number>
Number number_in(std::string_view text, Kind kind) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  if (const std::optional<Number> number = parse_number<Number>(text)) return *number;
  throw is_no(kind);
}

Value read_boolean(std::string_view text) {
  constexpr std::array<std::string_view, 12> kWords = {"false", "true", "f",   "t",  "no", "yes",
                                                       "n",     "y",    "off", "on", "0",  "1"};
  const auto* const found = std::ranges::find(kWords, lower_case(text.substr(0, 6)));
  if (found == kWords.end()) throw is_no(Kind::kBool);
  return truth((found - kWords.begin()) % 2 == 1);
}

Value to_temporal(const Value& value, Kind to) {
  const bool is_endless = value.number == kInfinity || value.number == kMinusInfinity;
  return is_endless && to != Kind::kTime ? Value::of(to, value.number) : Civil::of(value).as(to);
}

Value read_temporal(std::string_view text, Kind to) {
  if (const std::optional<Value> value = parse_temporal(to, text)) return *value;
  if (const std::optional<Value> longer = parse_temporal(Kind::kTimestamp, text); longer && to == Kind::kDate)
    return to_temporal(*longer, to);
  if (to == Kind::kDate && parse_temporal(Kind::kTimestampTz, text)) {  // The day as it is written.
    if (const std::optional<Value> day = parse_temporal(to, text.substr(0, text.find_first_of("T "))))
      return *day;
  }
  throw is_no(to);
}

Value read(std::string_view text, Kind to, Frame& frame) {
  if (to == Kind::kBytes && text.starts_with("\\x")) {
    const std::optional<std::string> bytes = from_hex(text.substr(2));
    if (!bytes) throw is_no(to);
    return frame.copy(to, *bytes);
  }
  if (to == Kind::kText || to == Kind::kBytes) return Value::of(to, text);
  if (to == Kind::kJson && is_json(text)) return Value::of(to, text);
  text = trimmed(text);
  if (to == Kind::kBool) return read_boolean(text);
  if (to == Kind::kInt) return Value::integer(number_in<std::int64_t>(text, to));
  if (to == Kind::kFloat64) return Value::float64(number_in<double>(text, to));
  if (holds_number(to)) return read_temporal(text, to);
  std::string& out = frame.text();
  if (to == Kind::kUuid) out = from_hex(text).value_or("");
  if (to == Kind::kDecimal ? !decimal::parse(text, out) : out.size() != kUuidBytes) throw is_no(to);
  return frame.made(to, out);
}

Value written(const Value& value, Frame& frame) {
  if (value.kind == Kind::kDecimal || value.kind == Kind::kJson) return Value::text(value.bytes);
  std::string& out = frame.text();
  if (value.kind < Kind::kTime || value.kind > Kind::kTimestampTz) {
    put_text(out, value);
    return frame.made(Kind::kText, out);
  }
  put_temporal(out, value, ' ');
  if (const std::size_t point = out.find('.'); point != std::string::npos) {
    constexpr std::size_t kDecimals = 6;
    const std::size_t last = out.find_last_not_of('0', point + kDecimals);
    out.erase(last + 1, point + kDecimals - last);
  }
  if (const std::size_t zone = out.find('Z'); zone != std::string::npos) out.replace(zone, 1, "+00");
  return frame.made(Kind::kText, out);
}

Value to_number(const Value& value, Kind to, Frame& frame) {
  if (to == Kind::kFloat64 && value.is_float()) return Value::float64(value.real());
  if (to == Kind::kFloat64 && value.kind == Kind::kInt)
    return Value::float64(static_cast<double>(value.number));
  if (to == Kind::kInt && value.is_float()) {
    const std::optional<std::int64_t> whole = db::exact_integer(Value::float64(std::nearbyint(value.real())));
    if (!whole) throw is_no(to);
    return Value::integer(*whole);
  }
  const std::string_view digits = db::decimal_digits(value, frame.text());
  if (to == Kind::kDecimal) return Value::of(to, digits == "-0" ? "0" : digits);
  if (to == Kind::kFloat64) return Value::float64(number_in<double>(digits, to));
  std::string& whole = frame.text();
  decimal::rescale(digits, 0, decimal::Rounding::kNearest, whole);
  return Value::integer(number_in<std::int64_t>(whole, to));
}

Value to_kind(const Value& value, Kind to, Frame& frame) {
  if (value.kind == to || value.is_null()) return value;
  if (is_written(value.kind)) return read(value.bytes, to, frame);
  if (!can_cast(value.kind, to)) throw is_no(to);
  if (to == Kind::kText) return written(value, frame);
  if (to == Kind::kBool) return truth(value.number != 0);
  if (value.kind == Kind::kBool) return Value::integer(value.number);
  return is_numeric(to) ? to_number(value, to, frame) : to_temporal(value, to);
}

Value fitted(const Value& value, const ValueType& to, Frame& frame) {
  if (to.size == 0 || value.is_null()) return value;
  if (to.kind == Kind::kText) return Value::text(first_characters(value.bytes, to.size));
  const auto unfit = [&] { return BadValue("a number is too large for " + to.text()); };
  if (to.kind == Kind::kInt) {
    const std::int64_t most = to.size == kSmallintDigits ? INT16_MAX : INT32_MAX;
    if (to.size != kBigintDigits && (value.number > most || value.number < -most - 1)) throw unfit();
    return value;
  }
  if (value.bytes == "NaN") return value;
  Value result = value;
  if (decimal::scale_of(value.bytes) != to.scale) {
    std::string& out = frame.text();
    decimal::rescale(value.bytes, to.scale, decimal::Rounding::kNearest, out);
    result = frame.made(to.kind, out);
  }
  if (decimal::whole_digits(result.bytes) > to.size - to.scale) throw unfit();
  return result;
}

bool is_same(const Value& before, const Value& after, Frame& frame) {
  if (is_written(before.kind) && after.is_float() && std::isfinite(after.real()))
    return compare(to_kind(before, Kind::kDecimal, frame), to_kind(after, Kind::kDecimal, frame)) == 0;
  if (is_written(before.kind)) {
    return after.kind != Kind::kDate || parse_temporal(Kind::kDate, trimmed(before.bytes)).has_value();
  }
  if (before.kind == Kind::kBytes) return false;
  if (before.is_null() || before.kind == after.kind || after.kind == Kind::kText ||
      after.kind == Kind::kDecimal || (before.is_float() && after.is_float()))
    return true;
  if (after.kind == Kind::kTime) return false;
  const Kind both = is_numeric(before.kind) && is_numeric(after.kind) ? Kind::kDecimal : before.kind;
  return compare(to_kind(before, both, frame), to_kind(after, both, frame)) == 0;
}

}  // namespace

bool is_dated(Kind kind) {
  return kind == Kind::kDate || kind == Kind::kTimestamp || kind == Kind::kTimestampTz;
}

bool can_cast(Kind from, Kind to) {
  if (from == to || from == Kind::kNull || from == Kind::kText || to == Kind::kText) return true;
  if (from == Kind::kBool || to == Kind::kBool) return from == Kind::kInt || to == Kind::kInt;
  if (to == Kind::kTime) return is_dated(from) && from != Kind::kDate;
  return (is_numeric(from) && is_numeric(to)) || (is_dated(from) && is_dated(to));
}

Value cast(const Value& value, const ValueType& to, Frame& frame) {
  return fitted(to_kind(value, to.kind, frame), to, frame);
}

Value cast_exactly(const Value& value, const ValueType& to, Frame& frame) {
  const Value whole = to_kind(value, to.kind, frame);
  const Value result = fitted(whole, to, frame);
  if ((value.kind != to.kind && !is_same(value, whole, frame)) ||
      (result != whole && compare(whole, result) != 0))
    throw BadValue(to.text() + " cannot hold a value exactly");
  return result;
}

int compare(const Value& one, const Value& other) {
  const auto order = [](auto left, auto right) { return (left > right ? 1 : 0) - (left < right ? 1 : 0); };
  if (one.kind == Kind::kDecimal) return decimal::compare(one.bytes, other.bytes);
  if (holds_bytes(one.kind)) return one.bytes.compare(other.bytes);
  if (!one.is_float()) return order(one.number, other.number);
  const int nans = order(std::isnan(one.real()), std::isnan(other.real()));
  return nans != 0 ? nans : order(one.real(), other.real());
}

}  // namespace tailrace::transform

#include "db/postgres/encoder.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>
#include <utility>

#include "db/database.h"
#include "db/postgres/numeric.h"
#include "db/postgres/types.h"
#include "model/bytes.h"
#include "model/calendar.h"
#include "model/text.h"

namespace tailrace::db::postgres {
namespace {

constexpr std::int32_t kModifierOffset = 4;  // Lengths and precisions are stored with this added.

std::optional<std::int64_t> exact_integer(const Value& value) {
  if (value.kind == Kind::kInt || value.kind == Kind::kBool) return value.number;
  if (value.kind == Kind::kUnsigned && value.number >= 0) return value.number;
  if (value.is_float() && std::trunc(value.real()) == value.real() && std::abs(value.real()) < 0x1p63) {
    return static_cast<std::int64_t>(value.real());
  }
  if (value.kind != Kind::kDecimal) return std::nullopt;
  const std::size_t point = value.bytes.find('.');
  if (point != std::string_view::npos &&
      value.bytes.find_first_not_of('0', point + 1) != std::string_view::npos) {
    return std::nullopt;
  }
  return parse_number<std::int64_t>(value.bytes.substr(0, point));
}

// Whether decimal text fits numeric(precision, scale) with no digit lost. The scale may be negative.
bool fits_numeric(std::string_view text, int precision, int scale) {
  if (text.ends_with("Infinity")) return false;
  const std::size_t first = text.find_first_of("123456789");
  if (first == std::string_view::npos) return true;
  const auto point = static_cast<std::ptrdiff_t>(std::min(text.find('.'), text.size()));
  const auto exponent = [&](std::size_t at) {
    const auto place = static_cast<std::ptrdiff_t>(at);
    return place < point ? point - place - 1 : point - place;
  };
  return exponent(first) < precision - scale && exponent(text.find_last_of("123456789")) >= -scale;
}

}  // namespace

Encoder::Encoder(ColumnInfo column, bool trust_text)
    : column_(std::move(column)),
      kind_(kind_of(column_.base_id)),
      wire_type_(kind_ == Kind::kOther ? oid::kText : column_.base_id),
      trust_text_(trust_text) {}

void Encoder::demand(bool fits, const char* what) const {
  if (!fits) throw unfit_value(column_, what);
}

void Encoder::put_field(std::string& out, const Value& value) {
  put_fixed(out, std::int32_t{-1});
  if (value.is_null()) {
    demand(column_.nullable, "NULL");
    return;
  }
  if (refuses_conversions_) {
    const bool is_sqlite_kind = kind_ == Kind::kInt || kind_ == Kind::kFloat64 || kind_ == Kind::kBytes;
    demand(value.kind == (is_sqlite_kind ? kind_ : Kind::kText),
           "a key of another type, which could collide with one of its own");
  }
  const std::size_t start = out.size();
  switch (kind_) {
    case Kind::kBool:
    case Kind::kInt:
      put_integer(out, value);
      break;
    case Kind::kFloat32:
    case Kind::kFloat64:
      put_float(out, value);
      break;
    case Kind::kDecimal:
      put_decimal(out, value);
      break;
    case Kind::kDate:
    case Kind::kTime:
    case Kind::kTimestamp:
    case Kind::kTimestampTz:
      put_temporal(out, value);
      break;
    case Kind::kBytes:
    case Kind::kUuid:
      put_bytes(out, value);
      break;
    default:
      put_characters(out, value);
  }
  store_fixed(&out[start - 4], static_cast<std::int32_t>(out.size() - start));
}

void Encoder::put_integer(std::string& out, const Value& value) const {
  const std::optional<std::int64_t> exact = exact_integer(value);
  demand(exact.has_value(), "a value that is no whole number in its range");
  const std::int64_t number = exact.value_or(0);
  if (wire_type_ == oid::kBool) {
    demand(number == 0 || number == 1, "a number other than 0 and 1");
    put_fixed(out, static_cast<std::uint8_t>(number));
  } else if (wire_type_ == oid::kInt2) {
    demand(std::in_range<std::int16_t>(number), "a number that large");
    put_fixed(out, static_cast<std::int16_t>(number));
  } else if (wire_type_ == oid::kInt4) {
    demand(std::in_range<std::int32_t>(number), "a number that large");
    put_fixed(out, static_cast<std::int32_t>(number));
  } else {
    put_fixed(out, number);
  }
}

void Encoder::put_float(std::string& out, const Value& value) const {
  const double real = value.is_float() ? value.real() : static_cast<double>(value.number);
  demand(
      value.is_float() || (value.kind == Kind::kInt && exact_integer(Value::float64(real)) == value.number),
      "this value without rounding it");
  if (kind_ == Kind::kFloat64) {
    put_fixed(out, std::bit_cast<std::uint64_t>(real));
    return;
  }
  const auto narrow = static_cast<float>(real);
  demand(std::isnan(real) || static_cast<double>(narrow) == real, "this value without rounding it");
  put_fixed(out, std::bit_cast<std::uint32_t>(narrow));
}

void Encoder::put_decimal(std::string& out, const Value& value) {
  std::string_view text = value.bytes;
  if (value.is_float() && std::isfinite(value.real())) {
    std::array<char, 400> digits{};  // The shortest that read back as the same float, with no exponent.
    scratch_.assign(digits.data(),
                    std::to_chars(digits.begin(), digits.end(), value.real(), std::chars_format::fixed).ptr);
    text = scratch_;
  } else if (value.is_float() || value.kind == Kind::kInt || value.kind == Kind::kUnsigned) {
    text = scratch_ = to_text(value);
  }
  demand(value.kind != Kind::kBytes && put_numeric(out, text), "a value that is no number");
  if (column_.modifier < 0) return;
  const auto packed = static_cast<std::uint32_t>(column_.modifier - kModifierOffset);
  const int scale = static_cast<int>((packed & 0x7ffU) ^ 0x400U) - 0x400;  // 11 bits with a sign.
  demand(fits_numeric(text, static_cast<int>(packed >> 16U), scale), "a number with that many digits");
}

void Encoder::put_characters(std::string& out, const Value& value) const {
  demand(value.kind != Kind::kBytes, "bytes that are not text");
  if (wire_type_ == oid::kJsonb) put_byte(out, 1);  // The format's version.
  const std::size_t start = out.size();
  put_text(out, value);
  const std::string_view text = std::string_view(out).substr(start);
  if (!trust_text_) {
    demand(text.find('\0') == std::string_view::npos, "text with a zero byte");
    demand(is_utf8(text), "text that is not UTF-8");
  }
  const std::int64_t longest = column_.modifier - kModifierOffset;
  if (kind_ != Kind::kText || column_.modifier < 0 || std::ssize(text) <= longest) return;
  const auto starts_character = [](unsigned char each) { return (each & 0xc0U) != 0x80U; };
  demand(std::ranges::count_if(text, starts_character) <= longest, "text that long");
}

void Encoder::put_temporal(std::string& out, const Value& value) const {
  const std::optional<Value> exact = value.kind == Kind::kText ? parse_temporal(kind_, value.bytes) : value;
  demand(exact && exact->kind == kind_, "a value that is not exactly of this type");
  const std::int64_t number = exact.value_or(value).number;
  if (kind_ == Kind::kDate) {
    put_fixed(out, static_cast<std::int32_t>(std::clamp<std::int64_t>(number, INT32_MIN, INT32_MAX)));
    return;
  }
  if (column_.modifier >= 0 && number != kInfinity && number != kMinusInfinity) {
    std::int64_t step = 1;
    for (int digits = column_.modifier; digits < 6; ++digits) step *= 10;
    demand(number % step == 0, "a time that precise");
  }
  put_fixed(out, number);
}

void Encoder::put_bytes(std::string& out, const Value& value) const {
  constexpr std::size_t kUuidBytes = 16;
  demand(holds_bytes(value.kind), "a number or a time");
  const std::size_t start = out.size();
  if (kind_ == Kind::kUuid && value.kind == Kind::kText) {
    out += from_hex(value.bytes).value_or("");
  } else {
    out += value.bytes;
  }
  demand(kind_ != Kind::kUuid || out.size() - start == kUuidBytes, "a value that is no UUID");
}

}  // namespace tailrace::db::postgres

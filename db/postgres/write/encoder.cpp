#include "db/postgres/write/encoder.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/bytes.h"
#include "base/text.h"
#include "db/database.h"
#include "db/exact.h"
#include "db/postgres/money.h"
#include "db/postgres/numeric.h"
#include "db/postgres/types.h"
#include "db/spelt_values.h"
#include "model/calendar.h"
#include "model/value_text.h"

namespace tailrace::db::postgres {
namespace {

constexpr std::int32_t kModifierOffset = 4;  // Lengths and precisions are stored with this added.

template <std::integral T>
void put_sized(std::string& out, T number) {
  std::array<char, 4 + sizeof(T)> bytes{};
  store_fixed(bytes.data(), std::int32_t{sizeof(T)});
  store_fixed(&bytes[4], number);
  out.append(bytes.data(), bytes.size());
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

// The most usual values need no conversion, and no check but of their range.
bool Encoder::put_as_it_is(std::string& out, const Value& value) const {
  const bool is_stamp = kind_ == Kind::kTimestamp || kind_ == Kind::kTimestampTz;
  if (refuses_conversions_) return false;
  if (wire_type_ == oid::kInt8 || (is_stamp && (column_.modifier < 0 || column_.modifier == 6))) {
    put_sized(out, value.number);
  } else if (wire_type_ == oid::kInt4 && std::in_range<std::int32_t>(value.number)) {
    put_sized(out, static_cast<std::int32_t>(value.number));
  } else if (wire_type_ == oid::kText && kind_ == Kind::kText && trust_text_) {
    put_fixed(out, static_cast<std::int32_t>(value.bytes.size()));
    out += value.bytes;
  } else {
    return false;
  }
  return true;
}

void Encoder::put_field(std::string& out, const Value& value) {
  if (value.kind == kind_ && put_as_it_is(out, value)) return;
  put_fixed(out, std::int32_t{-1});
  if (value.is_null()) {
    demand(column_.nullable, "NULL");
    return;
  }
  demand(!refuses_conversions_ || is_unconverted(value, kind_),
         "a key of another type, which could collide with one of its own");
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
    case Kind::kOther:
      put_other(out, value);
      break;
    default:
      put_characters(out, value);
  }
  store_fixed(&out[start - 4], static_cast<std::int32_t>(out.size() - start));
}

void Encoder::put_integer(std::string& out, const Value& value) const {
  const std::optional<std::int64_t> exact = exact_integer(kind_ == Kind::kBool ? as_boolean(value) : value);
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
  const std::optional<double> exact = exact_float(value, kind_ == Kind::kFloat32);
  demand(exact.has_value(), "this value without rounding it");
  if (kind_ == Kind::kFloat64) {
    put_fixed(out, std::bit_cast<std::uint64_t>(exact.value_or(0)));
  } else {
    put_fixed(out, std::bit_cast<std::uint32_t>(static_cast<float>(exact.value_or(0))));
  }
}

void Encoder::put_decimal(std::string& out, const Value& value) {
  const std::string_view text = decimal_digits(value, scratch_);
  demand(value.kind != Kind::kBytes && put_numeric(out, text), "a value that is no number");
  if (column_.modifier < 0) return;
  const auto packed = static_cast<std::uint32_t>(column_.modifier - kModifierOffset);
  const int scale = static_cast<int>((packed & 0x7ffU) ^ 0x400U) - 0x400;  // 11 bits with a sign.
  demand(fits_numeric(text, static_cast<int>(packed >> 16U), scale), "a number with that many digits");
}

void Encoder::put_other(std::string& out, const Value& value) {
  const std::string& type = column_.cast.empty() ? column_.type.declared : column_.cast;
  if (column_.type.family == TypeFamily::kMoney) {
    const std::optional<std::string> text = money_for_server(column_.type, decimal_digits(value, scratch_));
    demand(text && value.kind != Kind::kBytes, "this value without changing it");
    out += text.value_or("");
  } else if (value.kind == Kind::kBytes && (type.ends_with("geometry") || type.ends_with("geography"))) {
    const std::optional<std::string> text = extended_wkb(value.bytes);
    demand(text.has_value(), "bytes that are no geometry with an SRID below 999000");
    out += text.value_or("");
  } else {
    put_characters(out, value);
  }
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
  demand(!refuses_padding_ || !text.ends_with(' '), "text that ends in a space");
  demand(
      kind_ != Kind::kText || column_.modifier < 0 || fits_length(text, column_.modifier - kModifierOffset),
      "text that long");
}

void Encoder::put_temporal(std::string& out, const Value& value) const {
  const std::optional<Value> exact = exact_temporal(kind_, value);
  demand(exact.has_value() || !is_zero_date(value), "a zero date");
  demand(exact.has_value(), value.kind == Kind::kOther ? "a date that no calendar has, such as 2020-00-15"
                                                       : "a value that is not exactly of this type");
  const std::int64_t number = exact.value_or(value).number;
  if (kind_ == Kind::kDate) {
    put_fixed(out, static_cast<std::int32_t>(std::clamp<std::int64_t>(number, INT32_MIN, INT32_MAX)));
    return;
  }
  if (column_.modifier >= 0 && number != kInfinity && number != kMinusInfinity) {
    demand(fits_fraction(number, column_.modifier), "a time that precise");
  }
  put_fixed(out, number);
}

void Encoder::put_bytes(std::string& out, const Value& value) const {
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

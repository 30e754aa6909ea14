#include "db/spelt_values.h"

#include <algorithm>
#include <cctype>

#include "base/bytes.h"
#include "base/text.h"

namespace tailrace::db {

bool is_zero_date(const Value& value) {
  return (value.kind == Kind::kOther || value.kind == Kind::kText) && value.bytes.starts_with("0000-00-00") &&
         value.bytes.find_first_not_of("0-:. ") == std::string_view::npos;
}

Value as_boolean(const Value& value) {
  if (value.kind != Kind::kText || (value.bytes != "t" && value.bytes != "f")) return value;
  return Value::of(Kind::kBool, value.bytes == "t" ? 1 : 0);
}

std::optional<std::string> money_amount(std::string_view text) {
  const bool is_negative = text.starts_with('-');
  text.remove_prefix(is_negative ? 1 : 0);
  const bool has_symbol = text.starts_with('$');
  std::string digits(text.substr(has_symbol ? 1 : 0));
  // Without the symbol, a comma could as well stand before the decimals.
  if (has_symbol) std::erase(digits, ',');
  if (digits.empty() || digits.starts_with('.') || std::ranges::count(digits, '.') > 1 ||
      digits.find_first_not_of(".0123456789") != std::string::npos)
    return std::nullopt;
  return is_negative ? '-' + digits : digits;
}

std::string without_json_zeros(std::string_view json) {
  constexpr std::string_view kZero = "\\u0000";
  std::string kept;
  while (!json.empty()) {
    const bool is_zero = json.starts_with(kZero);
    const std::size_t escape = is_zero ? kZero.size() : 2;
    const std::string_view part = json.substr(0, json.starts_with('\\') ? escape : json.find('\\'));
    if (!is_zero) kept += part;
    json.remove_prefix(part.size());
  }
  return kept;
}

bool is_stored_geometry(const Type& type) {
  return type.kind == Kind::kBytes && (type.is(TypeFamily::kGeometry) || type.is(TypeFamily::kPoint));
}

// MySQL stores the longitude first whatever the SRID says of its axes, and so does PostGIS.
std::optional<std::string> extended_wkb(std::string_view stored) {
  constexpr std::size_t kSridBytes = 4;
  constexpr std::size_t kHeaderBytes = 5;          // The byte order and the shape.
  constexpr std::uint64_t kHighestSrid = 998'999;  // PostGIS would change a higher one without an error.
  constexpr std::uint64_t kLastShape = 7;
  constexpr char kHasSrid = 0x20;
  if (stored.size() < kSridBytes + kHeaderBytes) return std::nullopt;
  ByteReader in(stored);
  const std::uint64_t srid = in.little(kSridBytes);
  const bool is_little_endian = in.byte() == 1;
  const std::uint64_t shape = in.little(4);
  if (!is_little_endian || srid > kHighestSrid || shape == 0 || shape > kLastShape) return std::nullopt;
  std::string bytes(stored.substr(kSridBytes));
  if (srid != 0) {
    bytes[kHeaderBytes - 1] = kHasSrid;
    bytes.insert(kHeaderBytes, stored.substr(0, kSridBytes));
  }
  std::string text = to_hex(bytes);
  for (char& digit : text) digit = static_cast<char>(std::toupper(static_cast<unsigned char>(digit)));
  return text;
}

}  // namespace tailrace::db

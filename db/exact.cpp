#include "db/exact.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "base/text.h"
#include "db/engine.h"
#include "model/calendar.h"
#include "model/value_text.h"

namespace tailrace::db {
namespace {

// Those that read back as the same float. The fixed form alone would spell 1e34 as
// 9999999999999999455752309870428160.
std::string shortest_digits(double real) {
  const bool is_large = std::abs(real) >= 0x1p63;
  std::array<char, 400> buffer{};
  std::string digits(buffer.data(),
                     std::to_chars(buffer.begin(), buffer.end(), real,
                                   is_large ? std::chars_format::scientific : std::chars_format::fixed)
                         .ptr);
  if (!is_large) return digits;
  const std::size_t mark = digits.find("e+");
  const std::size_t length =
      parse_number<std::size_t>(digits.substr(mark + 2)).value_or(0) + (real < 0 ? 2 : 1);
  digits.resize(mark);
  std::erase(digits, '.');
  digits.resize(length, '0');
  return digits;
}

}  // namespace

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

bool fits_numeric(std::string_view digits, int precision, int scale) {
  if (digits.ends_with("Infinity")) return false;
  const auto point = static_cast<std::ptrdiff_t>(std::min(digits.find('.'), digits.size()));
  if (point <= precision - scale && std::max<std::ptrdiff_t>(std::ssize(digits) - point - 1, 0) <= scale)
    return true;
  const std::size_t first = digits.find_first_of("123456789");
  if (first == std::string_view::npos) return true;
  const auto exponent = [&](std::size_t at) {
    const auto place = static_cast<std::ptrdiff_t>(at);
    return place < point ? point - place - 1 : point - place;
  };
  return exponent(first) < precision - scale && exponent(digits.find_last_of("123456789")) >= -scale;
}

std::optional<double> exact_float(const Value& value, bool narrow) {
  const double real = value.is_float() ? value.real() : static_cast<double>(value.number);
  if (!value.is_float() && (value.kind != Kind::kInt || exact_integer(Value::float64(real)) != value.number))
    return std::nullopt;
  if (narrow && !std::isnan(real) && static_cast<double>(static_cast<float>(real)) != real)
    return std::nullopt;
  return real;
}

std::string_view decimal_digits(const Value& value, std::string& scratch) {
  if (value.is_float() && std::isfinite(value.real())) {
    return scratch = shortest_digits(value.real());
  }
  if (value.is_float() || value.kind == Kind::kInt || value.kind == Kind::kUnsigned)
    return scratch = to_text(value);
  return value.bytes;
}

std::optional<Value> exact_temporal(Kind kind, const Value& value) {
  if (value.kind == Kind::kText) return parse_temporal(kind, value.bytes);
  return value.kind == kind ? std::optional(value) : std::nullopt;
}

bool fits_fraction(std::int64_t micros, int decimals) {
  std::int64_t step = 1;
  for (; decimals < 6; ++decimals) step *= 10;
  return micros % step == 0;
}

bool fits_length(std::string_view utf8, std::int64_t characters) {
  const auto starts_character = [](unsigned char each) { return (each & 0xc0U) != 0x80U; };
  return std::ssize(utf8) <= characters || std::ranges::count_if(utf8, starts_character) <= characters;
}

bool mixes_kinds(const Schema& schema, std::size_t position) {
  const Type& type = schema.columns[position].type;
  const Engine* const engine = find_engine(schema.engine);
  return engine != nullptr && engine->mixes_kinds != nullptr && !type.is_computed &&
         engine->mixes_kinds(type);
}

bool is_unconverted(const Value& value, Kind kind) {
  if (kind == Kind::kUnsigned) kind = Kind::kInt;
  // A sink lets only one of the two into a column; see sinks/sql/key_kinds.h.
  if (kind == Kind::kBytes && value.kind == Kind::kText) return true;
  return value.kind ==
         (kind == Kind::kInt || kind == Kind::kFloat64 || kind == Kind::kBytes ? kind : Kind::kText);
}

}  // namespace tailrace::db

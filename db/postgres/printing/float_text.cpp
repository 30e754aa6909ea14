#include "db/postgres/printing/float_text.h"

#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <limits>
#include <string_view>

namespace tailrace::db::postgres {
namespace {

// For a number such as "-1.25e+20", which is read as a T: whether it lies halfway between two of them. It
// does if its odd part has one bit more than they hold.
template <typename T>
bool is_halfway(std::string_view scientific) {
  constexpr int kBits = std::numeric_limits<T>::digits + 1;
  const std::size_t mark = scientific.find('e');
  int exponent = 0;
  std::from_chars(scientific.begin() + mark + 2, scientific.end(), exponent);
  std::uint64_t odd = 0;
  ++exponent;
  for (const char each : scientific.substr(0, mark)) {
    if (each < '0') continue;
    odd = (odd * 10) + static_cast<unsigned>(each - '0');
    --exponent;
  }
  odd >>= std::countr_zero(odd);
  for (; exponent > 0 && odd >> kBits == 0; --exponent) odd *= 5;
  return exponent == 0 && odd >> (kBits - 1) == 1;
}

template <typename T>
bool is_read_as(std::string_view text, T value) {
  T read = 0;
  std::from_chars(text.begin(), text.end(), read);
  return read == value;
}

template <typename T>
void print_shortest(std::string& out, T value) {
  if (!std::isfinite(value)) {
    out += std::isnan(value) ? "NaN" : std::string_view("-Infinity").substr(value > 0 ? 1 : 0);
    return;
  }
  std::array<char, 40> buffer{};
  const auto spell = [&](auto... format) {
    return std::string_view(buffer.data(), std::to_chars(buffer.begin(), buffer.end(), value, format...).ptr);
  };
  const T size = std::abs(value);
  const auto large = static_cast<T>(sizeof(T) == 4 ? 1e6 : 1e15);
  if (size == 0 || (size >= static_cast<T>(1e-4) && size < large)) {
    out += spell(std::chars_format::fixed);
    return;
  }
  // The shortest form of a large number may count on a tie being rounded to even. The server's never does.
  std::string_view text = spell(std::chars_format::scientific);
  if (size >= large && is_halfway<T>(text)) {
    int decimals = 0;
    while (is_halfway<T>(text) || !is_read_as(text, value))
      text = spell(std::chars_format::scientific, ++decimals);
  }
  out += text;
}

}  // namespace

void print_float(std::string& out, float value) { print_shortest(out, value); }

void print_float(std::string& out, double value) { print_shortest(out, value); }

}  // namespace tailrace::db::postgres

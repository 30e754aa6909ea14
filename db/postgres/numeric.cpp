#include "db/postgres/numeric.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

#include "base/bytes.h"

namespace tailrace::db::postgres {
namespace {

constexpr std::uint16_t kNegative = 0x4000;
constexpr std::size_t kMostWholeDigits = 131072;
constexpr std::size_t kMostScale = 16383;
constexpr std::array<std::pair<std::uint16_t, std::string_view>, 3> kSpecials = {
    {{0xC000, "NaN"}, {0xD000, "Infinity"}, {0xF000, "-Infinity"}}};

void put_header(std::string& out, std::size_t groups, std::ptrdiff_t weight, std::uint16_t sign,
                std::size_t scale) {
  const std::uint64_t low_weight = static_cast<std::uint16_t>(weight);
  put_fixed(out, std::uint64_t{groups} << 48U | low_weight << 32U | std::uint64_t{sign} << 16U | scale);
}

bool all_digits(std::string_view text) {
  return std::ranges::all_of(text, [](char each) { return each >= '0' && each <= '9'; });
}

}  // namespace

std::string_view numeric_to_text(std::string_view binary, std::string& text) {
  ByteReader in(binary);
  const int groups = in.fixed<std::uint16_t>();
  const int weight = in.fixed<std::int16_t>();
  const auto sign = in.fixed<std::uint16_t>();
  const std::size_t scale = in.fixed<std::uint16_t>();
  for (const auto& [code, name] : kSpecials) {
    if (sign == code) return name;
  }
  // It spells whole groups, and then cuts the zeros in front and the digits past the scale.
  const auto whole_digits = static_cast<std::size_t>(4 * std::max(weight + 1, 0));
  text.assign(2 + whole_digits + 1 + scale + 3, '0');
  const std::size_t point = 2 + whole_digits;
  text[point] = '.';
  for (int number = 0; number < groups; ++number) {
    const std::ptrdiff_t offset = std::ptrdiff_t{4} * (number - weight - 1);
    if (offset >= static_cast<std::ptrdiff_t>(scale)) break;
    char* const digits = &text[point] + offset + (offset < 0 ? 0 : 1);
    unsigned group = in.fixed<std::uint16_t>();
    for (int at = 3; at >= 0; --at, group /= 10) digits[at] = static_cast<char>('0' + (group % 10));
  }
  std::size_t start = 1;
  while (start + 1 < point && text[start] == '0') ++start;
  if (sign == kNegative) text[--start] = '-';
  return std::string_view(text).substr(start, point - start + (scale > 0 ? 1 + scale : 0));
}

bool put_numeric(std::string& out, std::string_view text) {
  for (const auto& [code, name] : kSpecials) {
    if (text != name) continue;
    put_header(out, 0, 0, code, 0);
    return true;
  }
  const bool negative = text.starts_with('-');
  if (negative) text.remove_prefix(1);
  const std::string_view whole = text.substr(0, text.find('.'));
  const std::string_view fraction = text.substr(std::min(whole.size() + 1, text.size()));
  if (whole.empty() || !all_digits(whole) || !all_digits(fraction) || whole.size() > kMostWholeDigits ||
      fraction.size() > kMostScale) {
    return false;
  }
  // The server strips groups of zeros at either end.
  const std::size_t whole_groups = (whole.size() + 3) / 4;
  const std::size_t fraction_groups = (fraction.size() + 3) / 4;
  put_header(out, whole_groups + fraction_groups, static_cast<std::ptrdiff_t>(whole_groups) - 1,
             negative ? kNegative : 0, fraction.size());
  std::size_t filled = (whole_groups * 4) - whole.size();
  int group = 0;
  const auto put_digit = [&](char digit) {
    group = (group * 10) + (digit - '0');
    if (++filled % 4 == 0) put_fixed(out, static_cast<std::uint16_t>(std::exchange(group, 0)));
  };
  std::ranges::for_each(whole, put_digit);
  std::ranges::for_each(fraction, put_digit);
  while (filled % 4 != 0) put_digit('0');
  return true;
}

}  // namespace tailrace::db::postgres

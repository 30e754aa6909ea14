// MySQL's JSON parser makes a float of each number that is no 64-bit integer, and not always the nearest:
// it stores 101.25492154919469 as 101.25492154919468. Its SQL parser is exact, so such numbers are set again.

#include "db/mysql/write/json_literal.h"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "base/text.h"
#include "db/exact.h"
#include "db/mysql/write/literals.h"

namespace tailrace::db::mysql {
namespace {

// Without the sign, the point, the exponent and zeros in front.
std::string digits_of(std::string_view number) {
  std::string digits(number.substr(0, number.find_first_of("eE")));
  std::erase_if(digits, [](char each) { return each == '-' || each == '.'; });
  return digits.erase(0, digits.find_first_not_of('0'));
}

std::string significant_digits(std::string_view number) {
  std::string digits = digits_of(number);
  return digits.erase(digits.find_last_not_of('0') + 1);
}

// The parser divides the digits by a power of ten, which rounds well while a float holds both exactly.
bool is_parsed_exactly(std::string_view number) {
  constexpr std::size_t kExactDigits = 15;
  constexpr std::size_t kExactPower = 22;
  if (parse_number<std::int64_t>(number) || parse_number<std::uint64_t>(number)) return true;
  return number.find_first_of("eE") == std::string_view::npos && number.size() <= kExactPower &&
         digits_of(number).size() <= kExactDigits;
}

std::optional<std::string> number_literal(std::string_view number) {
  constexpr int kPrecision = 65;
  constexpr int kScale = 30;
  const std::optional<double> real = parse_number<double>(number);
  if (!real) return std::nullopt;
  if (significant_digits(fmt::format("{}", *real)) == significant_digits(number))
    return fmt::format("{:.16e}", *real);
  if (number.find_first_of("eE") != std::string_view::npos || !fits_numeric(number, kPrecision, kScale))
    return std::nullopt;
  return std::string(number);
}

// An array or an object that the scan is in.
struct Level {
  bool is_array = false;
  std::size_t index = 0;
  std::string_view key;  // With its quotes.
};

std::string path_of(const std::vector<Level>& levels) {
  std::string path = "$";
  for (const Level& level : levels)
    path += level.is_array ? fmt::format("[{}]", level.index) : fmt::format(".{}", level.key);
  return path;
}

// A string, a number, or else one character.
std::string_view first_token(std::string_view json) {
  if (json[0] != '"')
    return json.substr(
        0, json[0] == 'e' ? 1 : std::max<std::size_t>(1, json.find_first_not_of("+-.0123456789eE")));
  std::size_t end = 1;
  while (end < json.size() && json[end] != '"') end += json[end] == '\\' ? 2U : 1U;
  return json.substr(0, end + 1);
}

}  // namespace

std::optional<std::string> json_literal(std::string_view json) {
  std::string quoted;
  put_quoted(quoted, json);
  std::string replacements;
  std::vector<Level> levels;
  std::string_view last_string;
  for (std::string_view token; !json.empty(); json.remove_prefix(token.size())) {
    token = first_token(json);
    const char first = token[0];
    if (first == '"') last_string = token;
    if (first == '[' || first == '{') levels.push_back({.is_array = first == '['});
    if (!levels.empty() && first == ',') ++levels.back().index;
    if (!levels.empty() && first == ':') levels.back().key = last_string;
    if (!levels.empty() && (first == ']' || first == '}')) levels.pop_back();
    if ((first != '-' && (first < '0' || first > '9')) || is_parsed_exactly(token)) continue;
    const std::optional<std::string> number = number_literal(token);
    if (!number) return std::nullopt;
    put_quoted(replacements += ',', path_of(levels));
    replacements += "," + *number;
  }
  return replacements.empty() ? quoted : fmt::format("JSON_REPLACE({}{})", quoted, replacements);
}

}  // namespace tailrace::db::mysql

#include "base/text.h"

#include <fmt/format.h>
#include <simdjson.h>
#include <xxhash.h>

#include <algorithm>
#include <random>

#include "base/bytes.h"

namespace tailrace {

std::string to_hex(std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string digits;
  digits.reserve(2 * bytes.size());
  for (const char byte : bytes) {
    digits += kDigits[static_cast<std::uint8_t>(byte) >> 4U];
    digits += kDigits[static_cast<std::uint8_t>(byte) & 15U];
  }
  return digits;
}

std::optional<std::string> from_hex(std::string_view digits) {
  std::string bytes;
  while (!digits.empty()) {
    if (digits[0] == '-') digits.remove_prefix(1);
    const std::string_view pair = digits.substr(0, 2);
    unsigned byte = 0;
    if (pair.size() < 2 || std::from_chars(pair.begin(), pair.end(), byte, 16).ptr != pair.end()) {
      return std::nullopt;
    }
    put_byte(bytes, byte);
    digits.remove_prefix(2);
  }
  return bytes;
}

std::optional<std::string> from_percent(std::string_view text) {
  std::string decoded;
  for (std::size_t at = text.find('%'); at != std::string_view::npos; at = text.find('%')) {
    const std::string byte = from_hex(text.substr(at + 1, 2)).value_or("");
    if (byte.size() != 1 || byte[0] == '\0') return std::nullopt;
    decoded.append(text.substr(0, at)).append(byte);
    text.remove_prefix(at + 3);
  }
  return decoded.append(text);
}

std::string_view without_last_zeros(std::string_view digits) {
  if (digits.find('.') == std::string_view::npos) return digits;
  digits = digits.substr(0, digits.find_last_not_of('0') + 1);
  return digits.substr(0, digits.size() - (digits.ends_with('.') ? 1 : 0));
}

bool is_utf8(std::string_view text) { return simdjson::validate_utf8(text.data(), text.size()); }

std::string format_table(const std::vector<std::vector<std::string>>& rows) {
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t at = 0; at < row.size(); ++at) widths[at] = std::max(widths[at], row[at].size());
  }
  std::string text;
  for (const auto& row : rows) {
    for (std::size_t at = 0; at + 1 < row.size(); ++at) text += fmt::format("{:<{}}  ", row[at], widths[at]);
    text += row.back() + "\n";
  }
  return text;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

std::string lower_case(std::string_view ascii) {
  std::string lower(ascii);
  std::ranges::transform(lower, lower.begin(), [](unsigned char each) { return std::tolower(each); });
  return lower;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  return fmt::to_string(fmt::join(parts, separator));
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (std::size_t start = 0; start <= text.size(); start += parts.back().size() + 1) {
    parts.push_back(text.substr(start, text.find(separator, start) - start));
  }
  return parts;
}

std::string enclose(std::string_view text, char mark) {
  std::string quoted(1, mark);
  for (const char each : text) quoted.append(each == mark ? 2 : 1, each);
  return quoted + mark;
}

std::array<char, 16> fingerprint(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  std::array<char, 16> result{};
  store_fixed(result.data(), hash.high64);
  store_fixed(&result[8], hash.low64);
  return result;
}

std::string digest(std::string_view bytes, std::size_t digits) {
  const std::array<char, 16> hash = fingerprint(bytes);
  return to_hex({hash.data(), hash.size()}).substr(0, digits);
}

std::string random_id() {
  std::random_device entropy;
  return fmt::format("{:08x}{:08x}", entropy(), entropy());
}

}  // namespace tailrace

#pragma once

#include <array>
#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tailrace {

[[nodiscard]] std::string to_hex(std::string_view bytes);
// Dashes between bytes are skipped, as in a UUID.
[[nodiscard]] std::optional<std::string> from_hex(std::string_view digits);

// Decodes a part of a URL. Nothing if it is malformed, or has a zero byte.
[[nodiscard]] std::optional<std::string> from_percent(std::string_view text);

// The number that is all of `text`.
template <typename T>
[[nodiscard]] std::optional<T> parse_number(std::string_view text) {
  T number{};
  const auto [end, problem] = std::from_chars(text.begin(), text.end(), number);
  if (problem != std::errc() || end != text.end()) return std::nullopt;
  return number;
}

// A decimal number without the zeros at the end of its fraction, and without a point that is then last.
[[nodiscard]] std::string_view without_last_zeros(std::string_view digits);

[[nodiscard]] bool is_utf8(std::string_view text);
[[nodiscard]] std::string lower_case(std::string_view ascii);
[[nodiscard]] std::string join(const std::vector<std::string>& parts, std::string_view separator = ", ");
// Rows of cells as aligned columns.
[[nodiscard]] std::string format_table(const std::vector<std::vector<std::string>>& rows);
// Without the blanks and line ends around it.
[[nodiscard]] std::string_view trimmed(std::string_view text);
// The parts point into `text`. An empty text has one empty part.
[[nodiscard]] std::vector<std::string_view> split(std::string_view text, char separator);
// `text` between two `mark`s, with each inner one doubled, as SQL quotes names and strings.
[[nodiscard]] std::string enclose(std::string_view text, char mark);

// 128 bits that tell contents apart.
[[nodiscard]] std::array<char, 16> fingerprint(std::string_view bytes);
// The fingerprint's first `digits` hex digits.
[[nodiscard]] std::string digest(std::string_view bytes, std::size_t digits = 32);
// 16 random hex digits.
[[nodiscard]] std::string random_id();

}  // namespace tailrace

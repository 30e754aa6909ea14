#include "base/json_string.h"

#include <cstdint>
#include <cstring>

namespace tailrace {
namespace {

constexpr std::uint64_t kEachByte = 0x0101'0101'0101'0101;
constexpr std::uint64_t kHighBits = 0x80 * kEachByte;

std::uint64_t word_at(const char* bytes) {
  std::uint64_t word = 0;
  std::memcpy(&word, bytes, sizeof(word));
  return word;
}

// Not 0 if one of the eight bytes is a control character, a quote or a backslash. Only a byte below 128 gains
// a high bit when something is subtracted.
std::uint64_t needs_escape(std::uint64_t word) {
  const std::uint64_t quotes = word ^ ('"' * kEachByte);
  const std::uint64_t backslashes = word ^ ('\\' * kEachByte);
  return ((word - (' ' * kEachByte)) | (quotes - kEachByte) | (backslashes - kEachByte)) & ~word & kHighBits;
}

std::uint64_t has_odd_byte(std::uint64_t word) {
  return needs_escape(word) | ((word | (word + kEachByte)) & kHighBits);
}

bool is_escaped(unsigned char byte) { return byte < ' ' || byte == '"' || byte == '\\'; }

void put_escape(std::string& out, unsigned char byte) {
  constexpr std::string_view kNamed = "\"\\\b\f\n\r\t";
  constexpr std::string_view kNames = R"("\bfnrt)";
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  out += '\\';
  if (const std::size_t at = kNamed.find(static_cast<char>(byte)); at != std::string_view::npos) {
    out += kNames[at];
  } else {
    ((out += "u00") += kDigits[byte >> 4U]) += kDigits[byte & 15U];
  }
}

}  // namespace

bool is_plain_ascii(std::string_view text) {
  constexpr std::size_t kWord = sizeof(std::uint64_t);
  if (text.size() < kWord) {
    std::uint64_t word = ' ' * kEachByte;
    for (const char each : text) word = word << 8U | static_cast<unsigned char>(each);
    return has_odd_byte(word) == 0;
  }
  std::uint64_t found = has_odd_byte(word_at(&text[text.size() - kWord]));
  for (std::size_t at = 0; at + kWord < text.size(); at += kWord) found |= has_odd_byte(word_at(&text[at]));
  return found == 0;
}

void put_json_string(std::string& out, std::string_view text) {
  constexpr std::size_t kWord = sizeof(std::uint64_t);
  out += '"';
  while (true) {
    std::size_t plain = 0;
    while (plain + kWord <= text.size() && needs_escape(word_at(&text[plain])) == 0) plain += kWord;
    while (plain < text.size() && !is_escaped(static_cast<unsigned char>(text[plain]))) ++plain;
    out += text.substr(0, plain);
    if (plain == text.size()) break;
    put_escape(out, static_cast<unsigned char>(text[plain]));
    text.remove_prefix(plain + 1);
  }
  out += '"';
}

std::string json_strings(const std::vector<std::string>& texts) {
  std::string array = "[";
  for (const std::string& text : texts) put_json_string(array += array.size() == 1 ? "" : ", ", text);
  return array + "]";
}

std::string json_string(std::string_view text) {
  std::string out;
  put_json_string(out, text);
  return out;
}

}  // namespace tailrace

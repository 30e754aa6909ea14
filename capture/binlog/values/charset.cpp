#include "capture/binlog/values/charset.h"

#include <fmt/core.h>

#include <set>
#include <vector>

#include "base/text.h"
#include "db/mysql/types.h"

namespace tailrace::capture::binlog {
namespace {

constexpr std::size_t kMostPerQuery = 500;
constexpr std::size_t kMostKnown = 100'000;

using Byte = std::uint8_t;

// How many bytes a character has, told by its first two.
template <std::size_t kBytes>
std::size_t fixed_width(Byte /*first*/, Byte /*second*/) {
  return kBytes;
}
std::size_t utf16_width(Byte first, Byte /*second*/) { return (first & 0xfcU) == 0xd8 ? 4 : 2; }
std::size_t utf16le_width(Byte /*first*/, Byte second) { return utf16_width(second, 0); }
std::size_t shift_jis_width(Byte first, Byte /*second*/) {
  return (first > 0x80 && first < 0xa0) || first >= 0xe0 ? 2 : 1;
}

std::size_t euc_jp_width(Byte first, Byte /*second*/) {
  if (first < 0x80) return 1;
  return first == 0x8f ? 3 : 2;
}

std::size_t double_byte_width(Byte first, Byte second) {
  if (first <= 0x80) return 1;
  return second >= '0' && second <= '9' ? 4 : 2;  // Only gb18030 has the long form.
}

auto width_in(std::string_view name) -> std::size_t (*)(Byte, Byte) {
  if (name == "ucs2") return fixed_width<2>;
  if (name == "utf32") return fixed_width<4>;
  if (name == "utf16") return utf16_width;
  if (name == "utf16le") return utf16le_width;
  if (name == "sjis" || name == "cp932") return shift_jis_width;
  if (name == "ujis" || name == "eucjpms") return euc_jp_width;
  return name == "big5" || name == "euckr" || name.starts_with("gb") ? double_byte_width : fixed_width<1>;
}

}  // namespace

Charset::Charset(Query query, std::string name)
    : query_(std::move(query)), name_(std::move(name)), width_(width_in(name_)) {}

std::string_view Charset::to_utf8(std::string_view text, std::string& buffer) {
  buffer.clear();
  while (!text.empty()) {
    if (const std::string& single = known_bytes_[static_cast<std::uint8_t>(text[0])]; !single.empty()) {
      buffer += single;
      text.remove_prefix(1);
    } else if (const auto found = known_.find(std::string(first_character(text))); found != known_.end()) {
      buffer += found->second;
      text.remove_prefix(found->first.size());
    } else {
      learn(text);
    }
  }
  return buffer;
}

std::string_view Charset::first_character(std::string_view text) const {
  return text.substr(0, width_(static_cast<std::uint8_t>(text[0]),
                               static_cast<std::uint8_t>(text.size() > 1 ? text[1] : 0)));
}

// Asks for the first character, and for as many other new ones as one query takes.
void Charset::learn(std::string_view text) {
  if (known_.size() > kMostKnown) known_.clear();
  std::set<std::string> wanted;
  while (!text.empty() && wanted.size() < kMostPerQuery) {
    const std::string character(first_character(text));
    if (!known_.contains(character)) wanted.insert(character);
    text.remove_prefix(character.size());
  }
  std::vector<std::string> questions;
  questions.reserve(wanted.size());
  for (const std::string& character : wanted) {
    questions.push_back(
        fmt::format("HEX(CONVERT(CONVERT(x'{}' USING {}) USING utf8mb4))", to_hex(character), name_));
  }
  const std::vector<std::string> answers = query_("SELECT " + join(questions))[0];
  auto answer = answers.begin();
  for (const std::string& character : wanted) {
    std::string& converted = known_[character] = from_hex(*answer++).value_or("");
    if (converted.empty()) converted = "?";  // As the server prints bytes that are no character.
    const auto first = static_cast<std::uint8_t>(character[0]);
    if (width_(first, 0) == 1) known_bytes_[first] = converted;
  }
}

Charset* Charsets::of(std::string_view collation) {
  const std::string name = db::mysql::charset_of(collation);
  if (name.empty() || name == "binary" || name.starts_with("utf8")) return nullptr;
  return &by_name_.try_emplace(name, query_, name).first->second;
}

}  // namespace tailrace::capture::binlog

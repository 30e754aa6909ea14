#include "sinks/naming/spelling.h"

#include <cctype>
#include <vector>

#include "base/text.h"
#include "transform/expression/unicode.h"

namespace tailrace::sinks {
namespace {

enum class Glyph : std::uint8_t { kCapital, kSmall, kDigit, kUnderscore, kPunctuation };

std::vector<std::string_view> characters_of(std::string_view text) {
  std::vector<std::string_view> characters;
  while (!text.empty()) {
    characters.push_back(text.substr(0, transform::character_bytes(text)));
    text.remove_prefix(characters.back().size());
  }
  return characters;
}

Glyph glyph_of(std::string_view character) {
  const auto first = static_cast<unsigned char>(character[0]);
  if (fold_case(character) != character) return Glyph::kCapital;
  if (first >= 0x80 || std::isalpha(first) != 0) return Glyph::kSmall;
  if (std::isdigit(first) != 0) return Glyph::kDigit;
  return first == '_' ? Glyph::kUnderscore : Glyph::kPunctuation;
}

// A capital does so after a small letter or a digit, and as the last of several, as in HTTPStatus. The plural
// of an acronym, as in userIDs, is no word of its own.
bool starts_word(const std::vector<std::string_view>& characters, std::size_t at) {
  const auto is = [&](std::size_t position, Glyph wanted) {
    return position < characters.size() && glyph_of(characters[position]) == wanted;
  };
  if (at == 0 || is(at, Glyph::kUnderscore)) return false;
  if (is(at - 1, Glyph::kPunctuation)) return true;
  if (!is(at, Glyph::kCapital)) return false;
  if (!is(at - 1, Glyph::kCapital)) return true;
  return is(at + 1, Glyph::kSmall) && (characters[at + 1] != "s" || is(at + 2, Glyph::kSmall));
}

std::string snake_case(std::string_view name) {
  const std::vector<std::string_view> characters = characters_of(name);
  std::string words;
  for (std::size_t at = 0; at < characters.size(); ++at) {
    if (glyph_of(characters[at]) == Glyph::kPunctuation) continue;
    if (!words.empty() && !words.ends_with('_') && starts_word(characters, at)) words += '_';
    words += fold_case(characters[at]);
  }
  return words.empty() ? std::string(name) : words;
}

}  // namespace

config::OptionSpec names_option() {
  return {.name = "names",
          .type = config::OptionType::kChoice,
          .choices = {"keep", "lower", "snake_case"},
          .default_value = "keep",
          .help = "How the source's names are spelt in the targets and columns that the sink creates.",
          .see = "names.md"};
}

NameStyle name_style(const config::Options& sink) {
  const std::string style = sink.text(names_option());
  if (style == "keep") return NameStyle::kKeep;
  return style == "lower" ? NameStyle::kLower : NameStyle::kSnakeCase;
}

std::string in_style(std::string_view name, NameStyle style) {
  if (style == NameStyle::kKeep) return std::string(name);
  return style == NameStyle::kLower ? fold_case(name) : snake_case(name);
}

std::string fold_case(std::string_view name) {
  std::string folded;
  transform::put_in_case(folded, name, transform::Case::kLower);
  return folded;
}

std::string distinct_name(std::string_view stem, std::string_view source, AllowsName allows) {
  const std::string suffix = distinct_suffix(source);
  std::string name = std::string(stem) + suffix;
  if (allows == nullptr || allows(name)) return name;
  name = suffix;
  for (const std::string_view character : characters_of(stem)) {
    if (!allows(std::string(character) + suffix)) continue;
    name.insert(name.size() - suffix.size(), character);
    if (!allows(name)) return name.erase(name.size() - suffix.size() - character.size(), character.size());
  }
  return name;
}

std::string distinct_suffix(std::string_view source) { return '_' + digest(source, 8); }

}  // namespace tailrace::sinks

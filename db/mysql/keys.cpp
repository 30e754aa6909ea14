#include "db/mysql/keys.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "base/text.h"
#include "db/mysql/types.h"
#include "model/row.h"

namespace tailrace::db::mysql {
namespace {

std::string among(const Literals& column, const std::string& list, Match match) {
  const std::string name = "t." + enclose(column.column().name, '`');
  std::string collated = fmt::format("{} IN ({})", name, list);
  if (match == Match::kCollated || column.column().type.kind != Kind::kText) return collated;
  return fmt::format("{} AND {} IN ({})", collated, spelling(name), list);
}

// None unless the value is UTF-8.
std::vector<std::string_view> characters_beyond_ascii(const Value& value) {
  std::vector<std::string_view> characters;
  if (!holds_bytes(value.kind) || value.kind == Kind::kUuid || !is_utf8(value.bytes)) return characters;
  for (std::size_t at = 0; at < value.bytes.size(); ++at) {
    const auto length = static_cast<std::size_t>(std::countl_one(static_cast<std::uint8_t>(value.bytes[at])));
    if (length > 1) characters.push_back(value.bytes.substr(at, length));
  }
  return characters;
}

}  // namespace

KeyMatcher::KeyMatcher(Connection& connection, const std::vector<Literals>& columns)
    : connection_(connection) {
  for (const Literals& column : columns) {
    const std::string charset = charset_of(column.column().collation);
    columns_.push_back({.literals = column, .charset = charset == "utf8mb4" ? "" : charset});
  }
}

// Not every server uses an index for a list of rows. A chain of ORs is tested link by link, so it is short.
void KeyMatcher::match(std::span<const std::string_view> keys, Match match, std::size_t most_bytes,
                       const std::function<bool(const std::string& condition)>& use) {
  learn_characters(keys);
  const bool is_list = columns_.size() == 1;
  const std::size_t most_keys = is_list ? 5000 : 100;
  std::vector<std::string> terms;
  std::size_t bytes = 0;
  const auto send = [&] {
    return use(is_list ? among(columns_[0].literals, join(terms, ","), match) : join(terms, " OR "));
  };
  for (const std::string_view key : keys) {
    std::optional<std::string> term = term_for(key, match);
    if (!term) continue;
    const std::size_t cost = 2 * (term->size() + 2);  // A list may stand twice.
    if (!terms.empty() && (terms.size() == most_keys || bytes + cost > most_bytes)) {
      if (!send()) return;
      terms.clear();
      bytes = 0;
    }
    terms.push_back(std::move(*term));
    bytes += cost;
  }
  if (!terms.empty()) send();
}

// To compare a column with a text that its character set lacks is an error, and not merely false.
void KeyMatcher::learn_characters(std::span<const std::string_view> keys) {
  if (std::ranges::all_of(columns_, [](const KeyColumn& column) { return column.charset.empty(); })) return;
  std::vector<std::set<std::string_view>> unknown(columns_.size());
  for (const std::string_view key : keys) {
    RowReader values(key);
    for (std::size_t at = 0; at < columns_.size(); ++at) {
      for (const std::string_view character : characters_beyond_ascii(values.next())) {
        if (!columns_[at].charset.empty() && !columns_[at].has_character.contains(character))
          unknown[at].insert(character);
      }
    }
  }
  for (std::size_t at = 0; at < columns_.size(); ++at)
    ask_for(columns_[at], {unknown[at].begin(), unknown[at].end()});
}

void KeyMatcher::ask_for(KeyColumn& column, const std::vector<std::string_view>& characters) {
  constexpr std::size_t kMostPerQuery = 200;
  for (std::span rest(characters); !rest.empty();) {
    const auto some = rest.first(std::min(kMostPerQuery, rest.size()));
    std::vector<std::string> questions;
    for (const std::string_view character : some)
      questions.push_back(fmt::format("CONVERT('{}' USING {})", character, column.charset));
    const std::vector<std::string> answers = connection_.query("SELECT " + join(questions))[0];
    for (std::size_t at = 0; at < some.size(); ++at)
      column.has_character.emplace(some[at], answers[at] == some[at]);
    rest = rest.subspan(some.size());
  }
}

// The literal for a key of one column, else a whole condition. Nothing if the columns cannot hold the key.
std::optional<std::string> KeyMatcher::term_for(std::string_view key, Match match) const {
  RowReader values(key);
  std::vector<std::string> parts;
  for (const KeyColumn& column : columns_) {
    const Value value = values.next();
    const auto is_lacking = [&](std::string_view character) {
      return !column.has_character.find(character)->second;
    };
    if (!column.charset.empty() && std::ranges::any_of(characters_beyond_ascii(value), is_lacking))
      return std::nullopt;
    std::string literal;
    try {
      column.literals.put(literal, value);
    } catch (const Error&) {
      return std::nullopt;
    }
    if (columns_.size() == 1) return literal;
    parts.push_back(among(column.literals, literal, match));
  }
  return join(parts, " AND ");
}

}  // namespace tailrace::db::mysql

#include "db/sqlite/table_sql.h"

#include <algorithm>
#include <cctype>
#include <initializer_list>
#include <utility>

#include "base/text.h"
#include "db/sqlite/tokens.h"

namespace tailrace::db::sqlite {
namespace {

using Words = std::vector<std::string>;

// Comments are dropped. Parts that touch, such as those of 'it''s' and x'00', stay one word.
Words words_of(std::string_view sql) {
  Words words;
  for (bool is_joined = false; !sql.empty();) {
    std::string part(take_token(sql));
    const bool stands_alone = part == "(" || part == ",";
    for (int depth = part == "(" ? 1 : 0; depth > 0 && !sql.empty();) {
      const std::string_view token = take_token(sql);
      if (token == "(") ++depth;
      if (token == ")") --depth;
      part += token;
    }
    if (part != " ") (is_joined && !stands_alone ? words.back() : words.emplace_back()) += part;
    is_joined = part != " " && !stands_alone;
  }
  return words;
}

bool is_any(const std::string& word, std::initializer_list<std::string_view> choices) {
  return std::ranges::count(choices, lower_case(word)) > 0;
}

// Removes the constraint that starts with these two words, with its name and its options.
void remove_constraint(Words& words, std::string_view first, std::string_view second) {
  const auto start = std::ranges::adjacent_find(words, [&](const std::string& one, const std::string& next) {
    return is_any(one, {first}) && is_any(next, {second});
  });
  if (start == words.end()) return;
  const auto end = std::find_if(start + 2, words.end(), [](const std::string& word) {
    return !word.starts_with('(') && !is_any(word, {"asc", "desc", "on", "conflict", "rollback", "abort",
                                                    "fail", "ignore", "replace", "autoincrement"});
  });
  words.erase(start - words.begin() >= 2 && is_any(start[-2], {"constraint"}) ? start - 2 : start, end);
}

}  // namespace

TableSql::TableSql(std::string_view sql) : definitions_(1) {
  const Words outer = words_of(sql);
  const auto body =
      std::ranges::find_if(outer, [](const std::string& word) { return word.starts_with('('); });
  if (body == outer.end()) return;
  options_ = join({body + 1, outer.end()}, " ");
  for (std::string& word : words_of(std::string_view(*body).substr(1, body->size() - 2))) {
    if (word == ",") {
      definitions_.emplace_back();
    } else {
      definitions_.back().push_back(std::move(word));
    }
  }
}

void TableSql::set_type(std::size_t column, const std::string& type) {
  Words& words = definitions_.at(column);
  const auto end = std::find_if(words.begin() + 1, words.end(), [](const std::string& word) {
    return is_any(word, {"constraint", "primary", "not", "null", "unique", "check", "default", "collate",
                         "references", "generated", "as"});
  });
  words.insert(words.erase(words.begin() + 1, end), type);
}

void TableSql::allow_null(std::size_t column) { remove_constraint(definitions_.at(column), "not", "null"); }

void TableSql::forbid_null(std::size_t column) {
  allow_null(column);
  definitions_.at(column).insert(definitions_[column].end(), {"NOT", "NULL"});
}

void TableSql::stop_computing(std::size_t column) {
  Words& words = definitions_.at(column);
  auto start = std::find_if(words.begin() + 1, words.end(),
                            [](const std::string& word) { return is_any(word, {"as"}); });
  if (words.end() - start < 2) return;
  auto end = start + 2;
  if (end != words.end() && is_any(*end, {"stored", "virtual"})) ++end;
  if (start - words.begin() > 2 && is_any(start[-2], {"generated"})) start -= 2;
  words.erase(start, end);
}

void TableSql::remove_column(std::size_t column) {
  definitions_.erase(definitions_.begin() + static_cast<std::ptrdiff_t>(column));
}

void TableSql::set_key(const std::string& columns) {
  for (Words& words : definitions_) remove_constraint(words, "primary", "key");
  std::erase(definitions_, Words());
  if (!columns.empty()) definitions_.push_back({"PRIMARY", "KEY", "(" + columns + ")"});
}

std::set<std::string> TableSql::names_in_expression(std::size_t column) const {
  const Words& words = definitions_.at(column);
  const auto as = std::find_if(words.begin() + 1, words.end(),
                               [](const std::string& word) { return is_any(word, {"as"}); });
  std::set<std::string> names;
  std::string name;
  char last = ' ';  // The first character of the token before.
  for (std::string_view rest = words.end() - as < 2 ? std::string_view() : as[1]; !rest.empty();) {
    const std::string_view token = take_token(rest);
    const auto first = static_cast<unsigned char>(token[0]);
    if (token.size() > 1 && first != '\'') {
      if (last == token[0]) name += last;  // A quote that is doubled.
      name += token.substr(1, token.size() - 2);
    } else if (std::isalnum(first) != 0 || first == '_' || first == '$' || first >= 0x80) {
      name += token;
    } else {
      names.insert(lower_case(std::exchange(name, {})));
    }
    last = token[0];
  }
  return names;
}

std::string TableSql::text() const {
  std::vector<std::string> parts;
  parts.reserve(definitions_.size());
  for (const Words& words : definitions_) parts.push_back(join(words, " "));
  return "(" + join(parts) + ") " + options_;
}

}  // namespace tailrace::db::sqlite

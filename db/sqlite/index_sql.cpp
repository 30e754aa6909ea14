#include "db/sqlite/index_sql.h"

#include <algorithm>
#include <utility>

#include "model/text.h"

namespace tailrace::db::sqlite {
namespace {

// Takes a quoted run or a single character. A comment or a line break comes back as a space.
std::string_view take_token(std::string_view& sql) {
  const auto take_through = [&](std::string_view closer, std::size_t from) {
    const std::size_t at = sql.find(closer, from);
    const std::string_view token = at == std::string_view::npos ? sql : sql.substr(0, at + closer.size());
    sql.remove_prefix(token.size());
    return token;
  };
  if (sql.starts_with("--") || sql.starts_with("/*")) {
    take_through(sql[0] == '-' ? "\n" : "*/", 2);
    return " ";
  }
  if (sql[0] == '[') return take_through("]", 1);
  const bool is_quote = sql[0] == '\'' || sql[0] == '"' || sql[0] == '`';
  const std::string_view token = take_through(sql.substr(0, 1), is_quote ? 1 : 0);
  return std::isspace(static_cast<unsigned char>(token[0])) != 0 ? " " : token;
}

std::string trimmed(const std::string& text) {
  const std::size_t first = text.find_first_not_of(' ');
  return first == std::string::npos ? "" : text.substr(first, text.find_last_not_of(' ') + 1 - first);
}

std::string without_order(const std::string& written) {
  const std::string term = trimmed(written);
  const std::size_t last_word = term.find_last_of(" )\"'`]") + 1;
  const std::string word = lower_case(term.substr(last_word));
  return last_word > 0 && (word == "asc" || word == "desc") ? trimmed(term.substr(0, last_word)) : term;
}

}  // namespace

IndexSql split_index_sql(std::string_view sql) {
  IndexSql index;
  std::string current;
  while (!sql.empty() && take_token(sql) != "(") {
  }
  for (int depth = 1; depth > 0 && !sql.empty();) {
    const std::string_view token = take_token(sql);
    if (token == "(") ++depth;
    if (token == ")") --depth;
    if (depth == 0 || (depth == 1 && token == ",")) {
      index.terms.push_back(without_order(std::exchange(current, {})));
    } else {
      current += token;
    }
  }
  while (!sql.empty()) current += take_token(sql);
  current = trimmed(current);
  index.condition = trimmed(current.substr(std::min(current.size(), std::string_view("WHERE").size())));
  return index;
}

}  // namespace tailrace::db::sqlite

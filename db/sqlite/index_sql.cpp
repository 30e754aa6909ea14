#include "db/sqlite/index_sql.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "db/sqlite/tokens.h"

namespace tailrace::db::sqlite {
namespace {

std::string without_order(const std::string& written) {
  const std::string_view term = trimmed(written);
  const std::size_t last_word = term.find_last_of(" )\"'`]") + 1;
  const std::string word = lower_case(term.substr(last_word));
  return std::string(last_word > 0 && (word == "asc" || word == "desc") ? trimmed(term.substr(0, last_word))
                                                                        : term);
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
  current = std::string(trimmed(current));
  index.condition = trimmed(current.substr(std::min(current.size(), std::string_view("WHERE").size())));
  return index;
}

}  // namespace tailrace::db::sqlite

#include "db/sqlite/tokens.h"

#include <cctype>

namespace tailrace::db::sqlite {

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

}  // namespace tailrace::db::sqlite

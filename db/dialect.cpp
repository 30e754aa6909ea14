#include "db/dialect.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "db/mysql/database.h"
#include "db/mysql/write/literals.h"
#include "db/postgres/database.h"
#include "db/sqlite/database.h"

namespace tailrace::db {

bool Dialect::is_postgres() const { return engine_ == postgres::kEngine; }
bool Dialect::is_mysql() const { return engine_ == mysql::kEngine; }

// Only the table's definition shows such a clause, and a comment may stand between its words.
std::string Dialect::finding_conflict_clause(const TableName& table) const {
  if (is_postgres() || is_mysql()) return {};
  return fmt::format(
      "SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = {} COLLATE NOCASE AND "
      "upper(sql) GLOB '*[^A-Z_]CONFLICT[^A-Z_]*'",
      quoted(table.table));
}

std::string Dialect::name(std::string_view text) const { return enclose(text, is_mysql() ? '`' : '"'); }

// The clients of MySQL and SQLite change line ends, and stop at a zero byte.
std::string Dialect::quoted(std::string_view text) const {
  using namespace std::string_view_literals;
  if (is_postgres() && (text.find('\0') != std::string_view::npos || !is_utf8(text)))
    throw Error(Fault::kRejected, "PostgreSQL has no text with a zero byte or outside UTF-8",
                "cast it to bytea");
  if (!is_postgres() && text.find_first_of("\0\r"sv) != std::string_view::npos)
    return is_mysql() ? fmt::format("_utf8mb4 x'{}'", to_hex(text))
                      : fmt::format("CAST(x'{}' AS TEXT)", to_hex(text));
  if (!is_mysql()) return enclose(text, '\'');
  std::string sql;
  mysql::put_quoted(sql, text);
  return sql;
}

std::string Dialect::literal(const Value& value) const {
  if (value.is_null()) return "NULL";
  if (value.kind == Kind::kBytes && !is_postgres()) return fmt::format("x'{}'", to_hex(value.bytes));
  std::string text;
  sqlite::put_stored_text(text, value);
  const bool is_number = value.kind <= Kind::kFloat64 || value.kind == Kind::kDecimal;
  if (is_number && text.find_first_of("NI") != std::string::npos) {
    if (is_postgres()) return quoted(text);
    throw Error(Fault::kRejected, fmt::format("{} has no number {}", engine_, text),
                "replace it, as by nullif");
  }
  // SQLite would round a decimal. After a minus, a second one would begin a comment.
  if (is_number && (value.kind != Kind::kDecimal || is_postgres() || is_mysql())) {
    if (value.is_float() && text.find('e') == std::string::npos) text += "e0";
    return text.starts_with('-') ? "(" + text + ")" : text;
  }
  if (is_mysql() && value.kind == Kind::kTimestampTz) std::erase(text, 'Z');
  return quoted(text);
}

std::string Dialect::typed_literal(const Value& value, const Type& computed) const {
  if (!is_postgres()) return literal(value);
  return fmt::format("CAST({} AS {})", literal(value),
                     computed.builtin.substr(0, computed.builtin.find('(')));
}

std::string Dialect::column_type(const Type& computed) const {
  using enum Kind;
  static const std::map<Kind, std::pair<const char*, const char*>> names = {
      {kBool, {"boolean", "INTEGER"}},
      {kInt, {"bigint", "INTEGER"}},
      {kFloat64, {"double", "REAL"}},
      {kDate, {"date", "TEXT"}},
      {kTime, {"time(6)", "TEXT"}},
      {kTimestamp, {"datetime(6)", "TEXT"}},
      {kTimestampTz, {"datetime(6)", "TEXT"}},
      {kBytes, {"longblob", "BLOB"}}};
  if (is_postgres()) return computed.builtin;
  if (names.contains(computed.kind))
    return is_mysql() ? names.at(computed.kind).first : names.at(computed.kind).second;
  if (!is_mysql()) return "TEXT";
  return computed.kind == kDecimal && computed.precision ? computed.builtin
                                                         : "longtext CHARACTER SET utf8mb4";
}

std::string Dialect::bytewise(std::string_view text) const {
  if (is_mysql()) return mysql::spelling(text);
  return fmt::format("({} COLLATE {})", text, is_postgres() ? R"("C")" : "BINARY");
}

std::string_view Dialect::settings() const {
  if (is_postgres()) return "SET client_encoding = 'UTF8';\nSET standard_conforming_strings = on;\n";
  return is_mysql() ? "SET NAMES utf8mb4, time_zone = '+00:00', sql_mode = 'STRICT_ALL_TABLES';\n" : "";
}

bool may_be_ordered(std::string_view sql) {
  std::string words = lower_case(sql);
  std::ranges::replace_if(
      words, [](unsigned char each) { return std::isalnum(each) == 0 && each != '_'; }, ' ');
  return words.find(" order ") != std::string::npos;
}

}  // namespace tailrace::db

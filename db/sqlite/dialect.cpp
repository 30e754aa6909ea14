// How SQLite spells SQL.

#include <fmt/core.h>

#include "base/text.h"
#include "db/sqlite/database.h"

namespace tailrace::db::sqlite {
namespace {

class SqliteDialect final : public Dialect {
 public:
  // Its arithmetic goes on in floats where ours fails.
  SqliteDialect()
      : Dialect({.engine = kEngine,
                 .syntax = {.bracket_names = true, .runs_many_statements = true},
                 .pushdown = {
                     .exact_kinds = {Kind::kInt, Kind::kText}, .sorts_text = true, .combines_text = true}}) {}

  // It would round a decimal that is written as a number.
  [[nodiscard]] std::string literal(const Value& value) const override {
    const bool is_quoted = value.kind == Kind::kDecimal && !is_special_number(value);
    return is_quoted ? text_literal(text_of(value)) : Dialect::literal(value);
  }

  [[nodiscard]] std::string bytewise(std::string_view text) const override {
    return fmt::format("({} COLLATE BINARY)", text);
  }

  [[nodiscard]] std::string as_text(std::string_view expression) const override {
    return fmt::format("CAST({} AS text)", expression);
  }

  // A chain of ORs would be too deep for its parser.
  [[nodiscard]] std::string has_misfit(const Expected& values) const override {
    std::vector<std::string> tests;
    for (const auto& [sql, kind] : values)
      tests.push_back(
          fmt::format("typeof({}) NOT IN ('null', '{}')", sql, kind == Kind::kInt ? "integer" : "text"));
    return tests.empty() ? "" : fmt::format("1 IN ({})", join(tests));
  }

  [[nodiscard]] std::string column_type(const Type& computed) const override {
    if (computed.kind == Kind::kBool || computed.kind == Kind::kInt) return "INTEGER";
    if (computed.kind == Kind::kFloat64) return "REAL";
    return computed.kind == Kind::kBytes ? "BLOB" : "TEXT";
  }

 private:
  [[nodiscard]] std::string with_limit(const std::string& select, std::uint64_t rows) const override {
    return fmt::format("{} LIMIT {}", select, rows);
  }

  // Its client changes line ends, and stops at a zero byte.
  [[nodiscard]] std::string text_literal(std::string_view text) const override {
    const bool is_plain =
        text.find('\0') == std::string_view::npos && text.find('\r') == std::string_view::npos;
    return is_plain ? quote_text(text) : fmt::format("CAST(x'{}' AS TEXT)", to_hex(text));
  }
};

}  // namespace

const Dialect& dialect() {
  static const SqliteDialect only;
  return only;
}

}  // namespace tailrace::db::sqlite

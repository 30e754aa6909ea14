// How PostgreSQL spells SQL.

#include <fmt/format.h>

#include "base/text.h"
#include "db/postgres/database.h"

namespace tailrace::db::postgres {
namespace {

class PostgresDialect final : public Dialect {
 public:
  PostgresDialect()
      : Dialect({.engine = kEngine,
                 .syntax = {.nested_comments = true,
                            .dollar_quotes = true,
                            .escape_strings = true,
                            .runs_many_statements = true},
                 .pushdown = {.exact_kinds = {Kind::kBool, Kind::kInt, Kind::kDecimal, Kind::kText,
                                              Kind::kDate, Kind::kTimestamp, Kind::kTimestampTz},
                              .arithmetic = true,
                              .like = true,
                              .sorts_text = true,
                              .combines_text = true,
                              .standard_types = true,
                              .repeats_text_equality = true},
                 .settings = "SET client_encoding = 'UTF8';\nSET standard_conforming_strings = on;\n",
                 .overriding = "OVERRIDING SYSTEM VALUE "}) {}

  [[nodiscard]] std::string literal(const Value& value) const override {
    const bool is_quoted = value.kind == Kind::kBytes || is_special_number(value);
    return is_quoted ? text_literal(text_of(value)) : Dialect::literal(value);
  }

  // A cast to a type with a length or a scale would cut or round the value.
  [[nodiscard]] std::string typed_literal(const Value& value, const Type& computed) const override {
    const Type unsized = standard_type(computed.kind, computed.is(TypeFamily::kInteger) ? computed.width : 0);
    return fmt::format("CAST({} AS {})", literal(value),
                       computed.length ? "character varying" : unsized.builtin);
  }

  // The rows of a table that inherits from this one are that table's, as they are in the log.
  [[nodiscard]] std::string from(const TableInfo& table) const override {
    // The heirs that are captured themselves must be left out.
    if (!table.heir_ids.empty()) {
      return fmt::format("(SELECT * FROM {} WHERE tableoid = ANY ('{{{},{}}}'::oid[]))", Dialect::from(table),
                         table.id, fmt::join(table.heir_ids, ","));
    }
    return (table.kind == TableKind::kTable ? "ONLY " : "") + Dialect::from(table);
  }

  [[nodiscard]] std::string bytewise(std::string_view text) const override {
    return fmt::format(R"(({} COLLATE "C"))", text);
  }

  [[nodiscard]] std::string as_text(std::string_view expression) const override {
    return fmt::format(R"(CAST({} AS text) COLLATE "C")", expression);
  }

  [[nodiscard]] std::string column_type(const Type& computed) const override { return computed.builtin; }

 private:
  [[nodiscard]] std::string with_limit(const std::string& select, std::uint64_t rows) const override {
    return fmt::format("{} LIMIT {}", select, rows);
  }

  [[nodiscard]] std::string text_literal(std::string_view text) const override {
    if (text.find('\0') == std::string_view::npos && is_utf8(text)) return quote_text(text);
    throw Error(Fault::kRejected, "PostgreSQL has no text with a zero byte or outside UTF-8",
                "cast it to bytea");
  }
};

}  // namespace

const Dialect& dialect() {
  static const PostgresDialect only;
  return only;
}

}  // namespace tailrace::db::postgres

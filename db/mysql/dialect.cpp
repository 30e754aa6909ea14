// How MySQL and MariaDB spell SQL.

#include <fmt/core.h>

#include <map>

#include "base/text.h"
#include "db/mysql/database.h"
#include "db/mysql/write/literals.h"

namespace tailrace::db::mysql {
namespace {

class MysqlDialect final : public Dialect {
 public:
  // It sorts and groups by only the start of a long text, and the collations of two texts may clash. The
  // older row formats have shorter keys and rows.
  MysqlDialect()
      : Dialect({.engine = kEngine,
                 .name_quote = '`',
                 .syntax = {.dashes_need_space = true, .hash_comments = true, .backslash_escapes = true},
                 .pushdown = {.exact_kinds = {Kind::kInt, Kind::kDecimal, Kind::kText}},
                 .settings = "SET NAMES utf8mb4, time_zone = '+00:00', sql_mode = 'STRICT_ALL_TABLES';\n",
                 .table_options = " ROW_FORMAT = DYNAMIC"}) {}

  [[nodiscard]] std::string quote_text(std::string_view text) const override {
    std::string quoted;
    put_quoted(quoted, text);
    return quoted;
  }

  [[nodiscard]] std::string literal(const Value& value) const override {
    if (value.kind != Kind::kTimestampTz) return Dialect::literal(value);
    std::string text = text_of(value);
    std::erase(text, 'Z');
    return text_literal(text);
  }

  [[nodiscard]] std::string bytewise(std::string_view text) const override { return spelling(text); }

  [[nodiscard]] std::string as_text(std::string_view expression) const override {
    return fmt::format("CAST({} AS BINARY)", expression);
  }

  [[nodiscard]] std::string column_type(const Type& computed) const override {
    static const std::map<Kind, std::string> names = {{Kind::kBool, "boolean"},
                                                      {Kind::kInt, "bigint"},
                                                      {Kind::kFloat64, "double"},
                                                      {Kind::kDate, "date"},
                                                      {Kind::kTime, "time(6)"},
                                                      {Kind::kTimestamp, "datetime(6)"},
                                                      {Kind::kTimestampTz, "datetime(6)"},
                                                      {Kind::kBytes, "longblob"}};
    if (computed.is(TypeFamily::kDecimal) && computed.precision)
      return fmt::format("numeric({},{})", computed.precision.value_or(0), computed.scale);
    return names.contains(computed.kind) ? names.at(computed.kind) : "longtext CHARACTER SET utf8mb4";
  }

 private:
  [[nodiscard]] std::string with_limit(const std::string& select, std::uint64_t rows) const override {
    return fmt::format("{} LIMIT {}", select, rows);
  }

  // Its client changes line ends, and stops at a zero byte.
  [[nodiscard]] std::string text_literal(std::string_view text) const override {
    const bool is_plain =
        text.find('\0') == std::string_view::npos && text.find('\r') == std::string_view::npos;
    return is_plain ? quote_text(text) : fmt::format("_utf8mb4 x'{}'", to_hex(text));
  }
};

}  // namespace

const Dialect& dialect() {
  static const MysqlDialect only;
  return only;
}

}  // namespace tailrace::db::mysql

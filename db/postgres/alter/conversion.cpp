#include "db/postgres/alter/conversion.h"

#include <fmt/core.h>

#include "base/text.h"
#include "db/postgres/alter/attempt.h"

namespace tailrace::db::postgres {
namespace {

bool is_exact_number(std::string_view type) {
  return !type.ends_with(']') &&
         (type.starts_with("numeric") || type == "smallint" || type == "integer" || type == "bigint");
}

bool is_point_in_time(std::string_view type) {
  return !type.ends_with(']') && (type == "date" || type.starts_with("timestamp"));
}

}  // namespace

std::string Conversions::cast(const std::string& value, const std::string& from, const std::string& to) {
  const bool has_cast = !try_statement(database_, fmt::format("SELECT NULL::{}::{}", from, to));
  return fmt::format("({}){}::{}", value, has_cast ? "" : "::text", to);
}

// A value is exact if it comes back unchanged. Numbers, times and JSON may come back in another spelling.
std::string Conversions::if_equal(const std::string& value, const Type& from, const std::string& to) {
  const bool is_text = from.kind == Kind::kText;
  std::string converted = cast(value, from.declared, to);
  if ((is_text || from.kind == Kind::kJson) && (to == "jsonb" || to == "uuid")) return converted;
  std::string is_equal;
  if (is_exact_number(to) && (is_text || from.kind == Kind::kDecimal)) {
    is_equal = fmt::format("{}::text::numeric = {}", value, converted);
  } else if (is_point_in_time(to) && is_text) {  // The pattern keeps out words such as "now".
    is_equal = fmt::format("{0}::text ~ '^[0-9]{{4}}-' AND {0}::text::timestamptz = {1}", value, converted);
  } else {
    is_equal =
        fmt::format(R"({} = {} COLLATE "C")", printed(cast(converted, to, from.declared)), printed(value));
  }
  return fmt::format("CASE WHEN {} THEN {} END", is_equal, converted);
}

// Only a function can catch the error of a cast. It is much slower, so it is made only if a cast fails.
std::string Conversions::exact(const std::string& value, const Type& from, const std::string& to) {
  std::string plain = if_equal(value, from, to);
  if (!try_statement(database_,
                     fmt::format("SELECT count({}) FROM {}", plain, database_.quote_table(table_.name))))
    return plain;
  functions_.push_back(fmt::format("pg_temp.{}{}", kOwnPrefix, random_id()));
  const std::string body = fmt::format(
      "BEGIN RETURN {}; EXCEPTION WHEN data_exception OR integrity_constraint_violation OR syntax_error OR "
      "feature_not_supported OR internal_error THEN RETURN NULL; END",
      if_equal("$1", from, to));
  database_.execute(fmt::format("CREATE FUNCTION {}({}) RETURNS {} STRICT LANGUAGE plpgsql AS {}",
                                functions_.back(), from.declared, to, database_.literal(body)));
  return fmt::format("{}({})", functions_.back(), value);
}

void Conversions::clean_up() {
  if (!functions_.empty()) database_.execute("DROP FUNCTION " + join(std::exchange(functions_, {})));
}

}  // namespace tailrace::db::postgres

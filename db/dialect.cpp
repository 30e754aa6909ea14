#include "db/dialect.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "model/calendar.h"
#include "model/value_text.h"

namespace tailrace::db {

std::string Dialect::quote(std::string_view name) const { return enclose(name, traits_.name_quote); }

std::string Dialect::quote_table(const TableName& name) const {
  return name.space.empty() ? quote(name.table) : quote(name.space) + "." + quote(name.table);
}

std::string Dialect::quote_all(const std::vector<std::string>& names, std::string_view prefix) const {
  std::vector<std::string> quoted;
  quoted.reserve(names.size());
  for (const std::string& name : names) quoted.push_back(std::string(prefix) + quote(name));
  return join(quoted);
}

std::string Dialect::quote_text(std::string_view text) const { return enclose(text, '\''); }

std::string Dialect::text_of(const Value& value) {
  std::string text;
  put_sql_text(text, value);
  return text;
}

bool Dialect::is_special_number(const Value& value) {
  if (value.is_float()) return !std::isfinite(value.real());
  return value.kind == Kind::kDecimal && value.bytes.find_first_of("NI") != std::string_view::npos;
}

std::string Dialect::literal(const Value& value) const {
  if (value.is_null()) return "NULL";
  if (value.kind == Kind::kBytes) return fmt::format("x'{}'", to_hex(value.bytes));
  std::string text = text_of(value);
  if (value.kind > Kind::kFloat64 && value.kind != Kind::kDecimal) return text_literal(text);
  if (is_special_number(value))
    throw Error(Fault::kRejected, fmt::format("{} has no number {}", traits_.engine, text),
                "replace it, as by nullif");
  if (value.is_float() && text.find('e') == std::string::npos) text += "e0";
  return text.starts_with('-') ? "(" + text + ")" : text;  // After a minus, it would begin a comment.
}

// The query may end with a comment.
std::string Dialect::from(const TableInfo& table) const {
  return table.query.empty() ? quote_table(table.name) : "(" + table.query + "\n)";
}

Error Dialect::unsupported(std::string_view ability) const {
  return {Fault::kConfig, fmt::format("Tailrace cannot {} in the SQL of {}", ability, traits_.engine),
          "use a connection of another kind"};
}

std::string Dialect::bytewise(std::string_view /*text*/) const { throw unsupported("compare text exactly"); }

std::string Dialect::as_text(std::string_view /*expression*/) const {
  throw unsupported("turn a value into text");
}

std::string Dialect::column_type(const Type& /*computed*/) const { throw unsupported("declare a column"); }

std::string Dialect::create_table(const TableName& name, const Schema& schema,
                                  const std::function<std::string(std::size_t)>& type_name) const {
  std::vector<std::string> parts;
  parts.reserve(schema.columns.size() + 1);
  for (std::size_t at = 0; at < schema.columns.size(); ++at) {
    parts.push_back(fmt::format("{} {}{}", quote(schema.columns[at].name), type_name(at),
                                schema.is_key(at) ? " NOT NULL" : ""));
  }
  if (!schema.key.empty()) parts.push_back(fmt::format("PRIMARY KEY ({})", quote_all(schema.key_names())));
  return fmt::format("CREATE TABLE IF NOT EXISTS {} ({})", quote_table(name), join(parts));
}

std::string Dialect::rename_columns(const TableName& table, const Alteration& change) const {
  std::string away;
  std::string back;
  for (const auto& [from, to] : change.renamed) {
    const std::string free = quote(std::string(kOwnPrefix) + digest(from, 16));
    away += fmt::format("ALTER TABLE {} RENAME COLUMN {} TO {};", quote_table(table), quote(from), free);
    back += fmt::format("ALTER TABLE {} RENAME COLUMN {} TO {};", quote_table(table), free, quote(to));
  }
  return away + back;
}

void put_sql_text(std::string& out, const Value& value) {
  if (value.kind == Kind::kTimestamp || value.kind == Kind::kTimestampTz) {
    put_temporal(out, value, ' ');
  } else {
    put_text(out, value);
  }
}

bool may_be_ordered(std::string_view sql) {
  std::string words = lower_case(sql);
  std::ranges::replace_if(
      words, [](unsigned char each) { return std::isalnum(each) == 0 && each != '_'; }, ' ');
  return words.find(" order ") != std::string::npos;
}

}  // namespace tailrace::db

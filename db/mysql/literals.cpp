#include "db/mysql/literals.h"

#include <fmt/core.h>

#include <algorithm>

#include "db/database.h"
#include "db/exact.h"
#include "model/calendar.h"
#include "model/row.h"
#include "model/text.h"

namespace tailrace::db::mysql {
namespace {

bool is_plain_number(std::string_view text) {
  if (text.starts_with('-')) text.remove_prefix(1);
  return text.find_first_not_of(".0123456789") == std::string_view::npos &&
         std::ranges::count(text, '.') <= 1 && text.find_first_not_of('.') != std::string_view::npos;
}

std::string name_of(const Literals& column) { return "t." + enclose(column.column().name, '`'); }

bool needs_spelling(const Literals& column, Match match) {
  return match == Match::kExact && column.column().type.kind == Kind::kText;
}

}  // namespace

void put_quoted(std::string& sql, std::string_view bytes) {
  sql += '\'';
  for (const auto* at = bytes.begin(); at != bytes.end();) {
    const auto* const special =
        std::find_if(at, bytes.end(), [](char each) { return each == '\'' || each == '\\'; });
    sql.append(at, special);
    if (special == bytes.end()) break;
    sql.append(2, *special);
    at = special + 1;
  }
  sql += '\'';
}

Literals::Literals(ColumnInfo column, const Type& origin)
    : column_(std::move(column)),
      same_type_(origin.builtin == column_.type.builtin),
      comes_padded_(origin.builtin.starts_with("character(")) {}

void Literals::demand(bool fits, const char* what) const {
  if (!fits) throw unfit_value(column_, what);
}

void Literals::put(std::string& sql, const Value& value) const {
  if (value.is_null()) {
    demand(column_.nullable, "NULL");
    sql += "NULL";
    return;
  }
  switch (column_.type.kind) {
    case Kind::kInt:
    case Kind::kUnsigned:
      put_integer(sql, value);
      break;
    case Kind::kFloat32:
    case Kind::kFloat64:
      put_float(sql, value);
      break;
    case Kind::kDecimal:
      put_decimal(sql, value);
      break;
    case Kind::kDate:
    case Kind::kTime:
    case Kind::kTimestamp:
    case Kind::kTimestampTz:
      put_temporal(sql, value);
      break;
    case Kind::kBytes:
      put_bytes(sql, value);
      break;
    default:
      put_characters(sql, value);
  }
}

void Literals::put_integer(std::string& sql, const Value& value) const {
  const std::optional<std::int64_t> exact = exact_integer(value);
  const bool is_large = value.kind == Kind::kUnsigned ||
                        (value.kind == Kind::kDecimal && parse_number<std::uint64_t>(value.bytes));
  demand(exact || is_large, "a value that is no whole number in its range");
  const std::int64_t number = exact.value_or(0);
  demand(column_.cast != "year" || number == 0 || number > 1900, "a year before 1901");
  demand(column_.cast != "bit" || number >= 0, "a negative number");
  put_text(sql, exact ? Value::integer(number) : value);
}

void Literals::put_float(std::string& sql, const Value& value) const {
  const std::optional<double> exact = exact_float(value, column_.type.kind == Kind::kFloat32);
  demand(exact && (column_.scale < 0 || same_type_), "this value without rounding it");
  demand(std::isfinite(exact.value_or(0)), "NaN or infinity");
  const std::string text = fmt::format("{}", exact.value_or(0));
  sql += text.find('e') == std::string::npos ? text + "e0" : text;  // Without an exponent it is a decimal.
}

void Literals::put_decimal(std::string& sql, const Value& value) const {
  std::string scratch;
  const std::string_view digits = decimal_digits(value, scratch);
  demand(value.kind != Kind::kBytes && is_plain_number(digits), "a value that is no finite number");
  demand(fits_numeric(digits, column_.modifier, column_.scale), "a number with that many digits");
  sql += digits;
}

void Literals::put_temporal(std::string& sql, const Value& value) const {
  const Kind kind = column_.type.kind;
  if (value.kind == Kind::kOther && kind != Kind::kTime &&
      value.bytes.find_first_not_of("-:. 0123456789") == std::string_view::npos) {
    put_quoted(sql, value.bytes);  // A date that only MySQL has.
    return;
  }
  // A DATETIME holds a timestamp with zone in UTC.
  const bool in_utc = kind == Kind::kTimestamp && value.kind == Kind::kTimestampTz;
  const std::optional<Value> exact = in_utc ? value : exact_temporal(kind, value);
  demand(exact.has_value(), "a value that is not exactly of this type");
  const std::int64_t number = exact.value_or(value).number;
  sql += '\'';
  const std::size_t start = sql.size();
  tailrace::put_temporal(sql, Value::of(kind == Kind::kTimestampTz ? Kind::kTimestamp : kind, number), ' ');
  demand(kind == Kind::kTime || (sql[start + 4] == '-' && sql.back() != 'C'),
         "a date outside the years 1 to 9999");
  demand(kind == Kind::kDate || fits_fraction(number, column_.modifier), "a time that precise");
  sql += '\'';
}

void Literals::put_characters(std::string& sql, const Value& value) const {
  demand(value.kind != Kind::kBytes, "bytes that are not text");
  const bool is_text = holds_bytes(value.kind) && value.kind != Kind::kUuid;
  const std::string printed = is_text ? "" : to_text(value);
  const std::string_view text = is_text ? value.bytes : printed;
  const std::size_t start = sql.size();
  put_quoted(sql, text);
  demand(is_utf8(text), "text that is not UTF-8");
  if (same_type_ || column_.type.kind != Kind::kText) return;
  demand(fits_length(text, column_.modifier), "text that long");
  demand(column_.cast != "char" || comes_padded_ || !text.ends_with(' '), "text that ends in a space");
  demand(column_.cast != "enum" || column_.type.builtin.find(sql.substr(start)) != std::string::npos,
         "text that is none of its labels");
}

void Literals::put_bytes(std::string& sql, const Value& value) const {
  demand(holds_bytes(value.kind), "a number or a time");
  demand(column_.cast != "binary" || std::ssize(value.bytes) == column_.modifier, "bytes of another length");
  sql += "_binary";
  put_quoted(sql, value.bytes);
}

std::string spelling(std::string_view expression) {
  return fmt::format("CAST(CONVERT({} USING utf8mb4) AS BINARY)", expression);
}

// Not every server uses an index for a list of rows. A chain of ORs is tested link by link, so it is short.
std::size_t keys_per_match(const std::vector<Literals>& columns) { return columns.size() == 1 ? 5000 : 100; }

std::string match_keys(const std::vector<Literals>& columns, std::span<const std::string_view> keys,
                       Match match) {
  const auto among = [&](const Literals& column, const std::string& list) {
    const std::string collated = fmt::format("{} IN ({})", name_of(column), list);
    return needs_spelling(column, match)
               ? fmt::format("{} AND {} IN ({})", collated, spelling(name_of(column)), list)
               : collated;
  };
  std::string sql;
  for (const std::string_view key : keys) {
    RowReader values(key);
    if (columns.size() == 1) {
      if (!sql.empty()) sql += ',';
      columns[0].put(sql, values.next());
      continue;
    }
    std::vector<std::string> parts;
    for (const Literals& column : columns) {
      std::string literal;
      column.put(literal, values.next());
      parts.push_back(among(column, literal));
    }
    sql += (sql.empty() ? "" : " OR ") + join(parts, " AND ");
  }
  return columns.size() == 1 ? among(columns[0], sql) : sql;
}

}  // namespace tailrace::db::mysql

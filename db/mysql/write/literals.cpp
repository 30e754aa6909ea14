#include "db/mysql/write/literals.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "db/database.h"
#include "db/exact.h"
#include "db/mysql/write/json_literal.h"
#include "db/spelt_values.h"
#include "model/calendar.h"
#include "model/value_text.h"

namespace tailrace::db::mysql {
namespace {

bool is_plain_number(std::string_view text) {
  if (text.starts_with('-')) text.remove_prefix(1);
  return text.find_first_not_of(".0123456789") == std::string_view::npos &&
         std::ranges::count(text, '.') <= 1 && text.find_first_not_of('.') != std::string_view::npos;
}

// The catalog has "?" for each character of four bytes.
std::string as_catalogued(std::string_view text) {
  std::string shown;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const bool is_long = static_cast<unsigned char>(text[at]) >= 0xf0U;
    shown += is_long ? '?' : text[at];
    at += is_long ? 3 : 0;
  }
  return shown;
}

// YYYY-MM-DD[ HH:MM:SS[.FFFFFF]], as put_calendar() keeps a date that only MySQL has.
bool is_odd_date(std::string_view text, const ColumnInfo& column) {
  constexpr std::size_t kDateLength = 10;
  if (text.size() < kDateLength || text[4] != '-' || text[7] != '-' ||
      text.find_first_not_of("-:. 0123456789") != std::string_view::npos) {
    return false;
  }
  if (text.size() == kDateLength) return true;
  const std::optional<Value> time = parse_temporal(Kind::kTime, text.substr(kDateLength + 1));
  return time &&
         (column.type.kind == Kind::kDate ? time->number == 0 : fits_fraction(time->number, column.modifier));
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
      comes_padded_(origin.pads_on_reading() && origin.length),
      comes_as_boolean_(origin.kind == Kind::kBool),
      takes_empty_enum_(origin.is(TypeFamily::kEnum) && column_.type.is(TypeFamily::kEnum) &&
                        std::ranges::count(column_.type.labels, "") == 0) {}

void Literals::demand(bool fits, const char* what) const {
  if (!fits) throw unfit_value(column_, what);
}

void Literals::put(std::string& sql, const Value& value) const {
  if (value.is_null()) {
    demand(column_.nullable, "NULL");
    sql += "NULL";
    return;
  }
  demand(!refuses_conversions_ || is_unconverted(value, column_.type.kind),
         "a key of another type, which could collide with one of its own");
  switch (column_.type.kind) {
    case Kind::kInt:
    case Kind::kUnsigned:
      put_integer(sql, comes_as_boolean_ ? as_boolean(value) : value);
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

std::optional<Literals> Literals::unquoted() const {
  const Kind kind = column_.type.kind;
  const std::string& cast = column_.cast;
  if (cast == "bit" || cast == "year" || kind == Kind::kJson ||
      (kind == Kind::kBytes && !cast.ends_with("blob") && !cast.ends_with("binary")))
    return std::nullopt;
  Literals copy = *this;
  copy.quotes_ = false;
  return copy;
}

void Literals::put_string(std::string& sql, std::string_view bytes) const {
  if (quotes_) {
    put_quoted(sql, bytes);
  } else {
    sql += bytes;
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
  if (value.kind == Kind::kOther && kind != Kind::kTime && is_odd_date(value.bytes, column_)) {
    put_string(sql, value.bytes);
    return;
  }
  // A DATETIME holds a timestamp with zone in UTC.
  const bool in_utc = kind == Kind::kTimestamp && value.kind == Kind::kTimestampTz;
  const std::optional<Value> exact = in_utc ? value : exact_temporal(kind, value);
  demand(exact.has_value(), "a value that is not exactly of this type");
  const std::int64_t number = exact.value_or(value).number;
  if (quotes_) sql += '\'';
  const std::size_t start = sql.size();
  tailrace::put_temporal(sql, Value::of(kind == Kind::kTimestampTz ? Kind::kTimestamp : kind, number), ' ');
  demand(kind == Kind::kTime || (sql[start + 4] == '-' && sql.back() != 'C'),
         "a date outside the years 1 to 9999");
  demand(kind == Kind::kDate || fits_fraction(number, column_.modifier), "a time that precise");
  if (quotes_) sql += '\'';
}

void Literals::put_characters(std::string& sql, const Value& value) const {
  demand(value.kind != Kind::kBytes, "bytes that are not text");
  const bool is_text = holds_bytes(value.kind) && value.kind != Kind::kUuid;
  const std::string printed = is_text ? "" : to_text(value);
  std::string_view text = is_text ? value.bytes : printed;
  if (comes_padded_ && column_.cast == "char") text = text.substr(0, text.find_last_not_of(' ') + 1);
  demand(is_utf8(text), "text that is not UTF-8");
  if (column_.type.kind == Kind::kJson) {
    const std::optional<std::string> exact = json_literal(text);
    demand(exact.has_value(), "a JSON number without rounding it");
    sql += exact.value_or("");
    return;
  }
  put_string(sql, text);
  if (same_type_ || column_.type.kind != Kind::kText) return;
  if (!column_.type.labels.empty()) {
    demand(is_labelled(text), "text that is not spelt as its labels are");
    return;
  }
  // Spaces that do not fit are dropped without an error, and a TEXT counts bytes.
  const bool has_spaces = text.ends_with(' ');
  demand(has_spaces && column_.cast.ends_with("text") ? std::ssize(text) <= column_.modifier
                                                      : fits_length(text, column_.modifier),
         "text that long");
  demand(column_.cast != "char" || !has_spaces, "text that ends in a space");
}

// The server would also take a label in another case or by its number, and sort the members of a SET.
bool Literals::is_labelled(std::string_view text) const {
  const std::string shown = as_catalogued(text);
  if (takes_empty_enum_ && text.empty()) return true;
  if (column_.cast == "enum") return std::ranges::count(column_.type.labels, shown) > 0;
  if (shown.empty()) return true;
  auto next = column_.type.labels.begin();
  for (const std::string_view member : split(shown, ',')) {
    next = std::find(next, column_.type.labels.end(), member);
    if (next == column_.type.labels.end()) return false;
    ++next;
  }
  return true;
}

void Literals::put_bytes(std::string& sql, const Value& value) const {
  demand(holds_bytes(value.kind), "a number or a time");
  demand(column_.cast != "binary" || std::ssize(value.bytes) == column_.modifier, "bytes of another length");
  if (quotes_) sql += "_binary";
  put_string(sql, value.bytes);
}

std::string spelling(std::string_view expression) {
  return fmt::format("CAST(CONVERT({} USING utf8mb4) AS BINARY)", expression);
}

}  // namespace tailrace::db::mysql

#include "capture/binlog/layouts/layout.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "db/mysql/types.h"

namespace tailrace::capture::binlog {
namespace {

bool is_integer_type(ColumnType type) {
  using enum ColumnType;
  return type == kTiny || type == kShort || type == kMedium || type == kLong || type == kLongLong;
}

// The catalog shows "?" for a character that it cannot spell.
bool is_same_label(const std::string& label, const std::string& shown) {
  return label == shown || shown.find('?') != std::string::npos;
}

bool is_same_column(const ColumnLayout& column, const ColumnLayout& shown) {
  if (shown.name.empty()) return true;
  return lower_case(column.name) == lower_case(shown.name) && column.type == shown.type &&
         (column.is_unsigned == shown.is_unsigned || !column.type || !is_integer_type(*column.type)) &&
         (column.charset.empty() || column.charset == shown.charset) &&
         std::ranges::equal(column.labels, shown.labels, is_same_label);
}

bool complete_column(const ColumnLayout& column, LoggedColumn& logged) {
  using enum ColumnType;
  if (column.name.empty()) return true;
  logged.name = column.name;
  if (!column.type) return true;
  if (column.type != (logged.type == kFloat ? kDouble : logged.type)) return false;
  if (is_integer_type(logged.type)) {
    if (logged.has_sign && logged.is_unsigned != column.is_unsigned) return false;
    logged.has_sign = true;
    logged.is_unsigned = column.is_unsigned;
  } else if (logged.type == kEnum || logged.type == kSet) {
    logged.labels = column.labels;
    logged.has_catalog_labels = true;
  } else if (column.has_charset() && logged.collation == 0) {
    logged.charset = column.charset;
    return !column.charset.empty();
  }
  return true;
}

}  // namespace

bool ColumnLayout::has_charset() const {
  using enum ColumnType;
  return type == kChar || type == kVarchar || type == kBlob || type == kEnum || type == kSet;
}

bool Layout::is_complete() const {
  return is_known() && !charset.empty() && std::ranges::none_of(columns, [](const ColumnLayout& column) {
           return column.has_charset() && column.charset.empty();
         });
}

bool Layout::agrees_with(const Layout& shown) const {
  return std::ranges::equal(columns, shown.columns, is_same_column);
}

bool Layout::complete(std::vector<LoggedColumn>& logged) const {
  if (!is_known() || logged.size() < columns.size()) return false;
  for (std::size_t at = 0; at < logged.size(); ++at) {
    logged[at].name = fmt::format("{} ", at);  // The server allows no space at the end of a name.
    if (at < columns.size() && !complete_column(columns[at], logged[at])) return false;
  }
  return true;
}

ColumnLayout column_of_type(std::string_view name, bool is_mariadb) {
  using enum ColumnType;
  struct Spellings {
    ColumnType type;
    std::string_view names;
    std::string_view charset;
  };
  static constexpr std::array kSpellings = std::to_array<Spellings>({
      {kTiny, "tinyint int1 bool boolean", ""},
      {kShort, "smallint int2", ""},
      {kMedium, "mediumint int3 middleint", ""},
      {kLong, "int integer int4", ""},
      {kLongLong, "bigint int8 serial", ""},
      {kDouble, "float double real float4 float8", ""},
      {kDecimal, "decimal dec numeric fixed", ""},
      {kBit, "bit", ""},
      {kYear, "year", ""},
      {kDate, "date", ""},
      {kTime, "time", ""},
      {kDatetime, "datetime", ""},
      {kTimestamp, "timestamp", ""},
      {kChar, "char character", ""},
      {kChar, "nchar", "utf8mb3"},
      {kChar, "binary uuid inet4 inet6", "binary"},
      {kVarchar, "varchar", ""},
      {kVarchar, "nvarchar", "utf8mb3"},
      {kVarchar, "varbinary", "binary"},
      {kBlob, "tinytext text mediumtext longtext", ""},
      {kBlob, "tinyblob blob mediumblob longblob", "binary"},
      {kEnum, "enum", ""},
      {kSet, "set", ""},
      {kJson, "json", ""},
      {kVector, "vector", ""},
      {kGeometry, "geometry point linestring polygon multipoint multilinestring multipolygon", ""},
      {kGeometry, "geometrycollection geomcollection", ""},
  });
  if (is_mariadb && name == "json") return {.type = kBlob, .charset = "utf8mb4"};
  if (is_mariadb && name == "vector") return {.type = kVarchar, .charset = "binary"};
  for (const Spellings& each : kSpellings) {
    if (std::ranges::count(split(each.names, ' '), name) > 0)
      return {.type = each.type, .is_unsigned = name == "serial", .charset = std::string(each.charset)};
  }
  return {};
}

std::string charset_named(std::string_view name) {
  const std::string charset = db::mysql::charset_of(lower_case(name));
  if (charset == "default" || charset == "uca1400") return {};
  return charset == "utf8" ? "utf8mb3" : charset;
}

}  // namespace tailrace::capture::binlog

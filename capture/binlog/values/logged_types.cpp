#include "capture/binlog/values/logged_types.h"

#include <fmt/core.h>

#include "capture/binlog/values/converter.h"
#include "db/mysql/type_mapping.h"
#include "db/mysql/types.h"

namespace tailrace::capture::binlog {

std::optional<db::ColumnInfo> LoggedTypes::describe(const LoggedColumn& logged, const ColumnMatch& match) {
  if (has_type(logged, match.present)) return *match.present;
  return has_type(logged, match.former) ? *match.former : from_log(logged);
}

bool LoggedTypes::has_type(const LoggedColumn& logged, const db::ColumnInfo* column) {
  if (column == nullptr || !Converter::fits(logged, *column)) return false;
  if (column->type.is(TypeFamily::kInteger))
    return !logged.has_sign || logged.is_unsigned == column->type.is_unsigned;
  const bool is_text = column->type.kind == Kind::kText;
  if (!is_text && column->type.kind != Kind::kBytes) return true;
  const std::string& collation = collation_of(logged);
  return collation.empty() ||
         db::mysql::charset_of(collation) == (is_text ? db::mysql::charset_of(column->collation) : "binary");
}

std::optional<db::ColumnInfo> LoggedTypes::from_log(const LoggedColumn& logged) {
  using enum ColumnType;
  static const std::map<ColumnType, std::string_view> names = {
      {kTiny, "tinyint"},        {kShort, "smallint"}, {kMedium, "mediumint"}, {kLong, "int"},
      {kLongLong, "bigint"},     {kFloat, "float"},    {kDouble, "double"},    {kDecimal, "decimal"},
      {kYear, "year"},           {kDate, "date"},      {kTime, "time"},        {kDatetime, "datetime"},
      {kTimestamp, "timestamp"}, {kJson, "json"},      {kChar, "longtext"},    {kVarchar, "longtext"},
      {kBlob, "longtext"}};
  const auto found = names.find(logged.type);
  if (found == names.end()) return std::nullopt;
  db::ColumnInfo column{.name = logged.name, .cast = std::string(found->second)};
  if (column.cast == "longtext") {
    column.collation = collation_of(logged);
    if (column.collation.empty()) return std::nullopt;
    if (column.collation == "binary") column.cast = "longblob";
  }
  std::string name = column.cast;
  if (logged.type == kDecimal) name += fmt::format("({},{})", logged.precision, logged.scale);
  if (logged.type == kTime || logged.type == kDatetime || logged.type == kTimestamp) name += "(6)";
  if (logged.is_unsigned && name.ends_with("int")) name += " unsigned";
  column.type = db::mysql::parse_type(name);
  return column;
}

// MariaDB lists its newer collations elsewhere, in a table that has no ids in MySQL.
const std::string& LoggedTypes::collation_of(const LoggedColumn& logged) {
  if (logged.collation == 0) return logged.charset;
  const auto [known, is_new] = collations_.try_emplace(logged.collation);
  if (!is_new) return known->second;
  constexpr std::uint64_t kFirstOfUnicode14 = 2048;
  const db::TextRows rows = query_(fmt::format(
      logged.collation < kFirstOfUnicode14
          ? fmt::runtime("SELECT collation_name FROM information_schema.collations WHERE id = {}")
          : fmt::runtime("SELECT full_collation_name FROM "
                         "information_schema.collation_character_set_applicability WHERE id = {}"),
      logged.collation));
  if (!rows.empty()) known->second = rows[0][0];
  return known->second;
}

}  // namespace tailrace::capture::binlog

#include "db/mysql/type_mapping.h"

#include <map>

#include "db/type_spelling.h"

namespace tailrace::db::mysql {
namespace {

Type type_named(std::string_view name) {
  using enum TypeFamily;
  constexpr int kTinyBytes = (1 << 8) - 1;
  constexpr int kUsualBytes = (1 << 16) - 1;
  constexpr int kMediumBytes = (1 << 24) - 1;
  const auto integer = [](int width) { return Type{.kind = Kind::kInt, .family = kInteger, .width = width}; };
  static const std::map<std::string_view, Type> types = {
      {"boolean", integer(8)},
      {"tinyint", integer(8)},
      {"smallint", integer(16)},
      {"mediumint", integer(24)},
      {"int", integer(32)},
      {"bigint", integer(64)},
      {"year", {.kind = Kind::kInt, .family = kYear}},
      {"bit", {.kind = Kind::kInt, .family = kBits, .length = 1}},
      {"float", {.kind = Kind::kFloat32, .family = kFloat, .width = 32}},
      {"double", {.kind = Kind::kFloat64, .family = kFloat, .width = 64}},
      {"decimal", {.kind = Kind::kDecimal, .family = kDecimal}},
      {"date", {.kind = Kind::kDate, .family = kDate}},
      {"time", {.kind = Kind::kTime, .family = kTime, .precision = 0}},
      {"datetime", {.kind = Kind::kTimestamp, .family = kTimestamp, .width = 64, .precision = 0}},
      {"timestamp", {.kind = Kind::kTimestampTz, .family = kTimestampTz, .width = 32, .precision = 0}},
      {"char", {.kind = Kind::kText, .family = kPaddedText}},
      {"varchar", {.kind = Kind::kText, .family = kText}},
      {"tinytext", {.kind = Kind::kText, .family = kText, .max_bytes = kTinyBytes}},
      {"text", {.kind = Kind::kText, .family = kText, .max_bytes = kUsualBytes}},
      {"mediumtext", {.kind = Kind::kText, .family = kText, .max_bytes = kMediumBytes}},
      {"longtext", {.kind = Kind::kText, .family = kText}},
      {"enum", {.kind = Kind::kText, .family = kEnum}},
      {"set", {.kind = Kind::kText, .family = kSet}},
      {"binary", {.kind = Kind::kBytes, .family = kPaddedBytes}},
      {"varbinary", {.kind = Kind::kBytes, .family = kBytes}},
      {"tinyblob", {.kind = Kind::kBytes, .family = kBytes, .max_bytes = kTinyBytes}},
      {"blob", {.kind = Kind::kBytes, .family = kBytes, .max_bytes = kUsualBytes}},
      {"mediumblob", {.kind = Kind::kBytes, .family = kBytes, .max_bytes = kMediumBytes}},
      {"longblob", {.kind = Kind::kBytes, .family = kBytes}},
      {"json", {.kind = Kind::kJson, .family = kBinaryJson}},
      {"uuid", {.kind = Kind::kUuid, .family = kUuid}},
      {"inet4", {}},
      {"inet6", {}},
      {"point", {.kind = Kind::kBytes, .family = kPoint}}};
  if (const auto found = types.find(name); found != types.end()) return found->second;
  const bool is_geometry =
      name.starts_with("geom") || name.starts_with("multi") || name == "linestring" || name == "polygon";
  return {.kind = Kind::kBytes,
          .family = is_geometry ? kGeometry : kOther};  // Vectors too are read as bytes.
}

// Of 'a','b''c'.
std::vector<std::string> parse_labels(std::string_view list) {
  std::vector<std::string> labels;
  for (std::size_t at = list.find('\''); at < list.size(); at = list.find('\'', at + 1)) {
    std::string& label = labels.emplace_back();
    for (++at; at + 1 < list.size() && (list[at] != '\'' || list[at + 1] == '\''); ++at) {
      const bool is_escape = list[at] == '\\';
      if (is_escape || list[at] == '\'') ++at;
      const std::size_t control = is_escape ? std::string_view("0nr").find(list[at]) : std::string_view::npos;
      label += control == std::string_view::npos ? list[at] : "\0\n\r"[control];
    }
  }
  return labels;
}

}  // namespace

Type parse_type(std::string_view sql) {
  constexpr std::string_view kCollate = " COLLATE ";
  const std::size_t collate = sql.ends_with(')') ? std::string_view::npos : sql.rfind(kCollate);
  const TypeSpelling spelling(sql.substr(0, collate));
  Type type = type_named(std::string_view(spelling.name).substr(0, spelling.name.find(' ')));
  spelling.apply_sizes(type);
  type.declared = sql;
  type.builtin = sql.substr(0, collate);
  if (collate != std::string_view::npos) type.collation = sql.substr(collate + kCollate.size());
  if (type.has_labels()) type.labels = parse_labels(spelling.arguments);
  type.is_unsigned = spelling.name.find(" unsigned") != std::string::npos;
  if ((type.is(TypeFamily::kBits) && type.length == 64) ||
      (type.is_unsigned && type.kind == Kind::kInt && type.width == 64))
    type.kind = Kind::kUnsigned;
  return type;
}

}  // namespace tailrace::db::mysql

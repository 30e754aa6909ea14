#include "db/postgres/type_mapping.h"

#include <map>

#include "db/postgres/types.h"
#include "db/type_spelling.h"

namespace tailrace::db::postgres {
namespace {

Type type_named(std::string_view name) {
  using enum TypeFamily;
  constexpr int kMicrosDigits = 6;
  static const std::map<std::string_view, std::string_view> aliases = {
      {"varchar", "character varying"},
      {"decimal", "numeric"},
      {"bpchar", "character"},
      {"time", "time without time zone"},
      {"timestamp", "timestamp without time zone"},
      {"timestamptz", "timestamp with time zone"}};
  static const std::map<std::string_view, Type> types = {
      {"boolean", standard_type(Kind::kBool)},
      {"smallint", standard_type(Kind::kInt, 16)},
      {"integer", standard_type(Kind::kInt, 32)},
      {"bigint", standard_type(Kind::kInt)},
      {"numeric", standard_type(Kind::kDecimal)},
      {"real", {.kind = Kind::kFloat32, .family = kFloat, .width = 32}},
      {"double precision", standard_type(Kind::kFloat64)},
      {"money", {.family = kMoney}},
      {"bit", {.family = kBits}},
      {"bit varying", {.family = kVaryingBits}},
      {"character", {.kind = Kind::kText, .family = kPaddedText}},
      {"character varying", standard_type(Kind::kText)},
      {"text", standard_type(Kind::kText)},
      {"bytea", standard_type(Kind::kBytes)},
      {"date", standard_type(Kind::kDate)},
      {"time without time zone", standard_type(Kind::kTime)},
      {"time with time zone", {.family = kTimeTz, .precision = kMicrosDigits}},
      {"timestamp without time zone", standard_type(Kind::kTimestamp)},
      {"timestamp with time zone", standard_type(Kind::kTimestampTz)},
      {"interval", {.family = kInterval, .precision = kMicrosDigits}},
      {"json", standard_type(Kind::kJson)},
      {"jsonb", {.kind = Kind::kJson, .family = kBinaryJson}},
      {"uuid", standard_type(Kind::kUuid)},
      {"xml", {.family = kXml}},
      {"point", {.family = kPoint}}};
  if (name.starts_with("interval ")) name = "interval";  // Its fields follow.
  if (name.starts_with("money ")) name = "money";        // Its decimals follow.
  const auto found = types.find(aliases.contains(name) ? aliases.at(name) : name);
  return found == types.end() ? Type{} : found->second;
}

std::string_view element_name(std::string_view sql) {
  return sql.substr(0, sql.size() - (sql.ends_with("[]") ? 2 : 0));
}

}  // namespace

Type parse_type(std::string_view sql) {
  const TypeSpelling spelling(element_name(sql));
  Type type = type_named(spelling.name);
  spelling.apply_sizes(type);
  if (sql.ends_with("[]")) {
    type.element = type.kind;
    type.kind = Kind::kOther;
  }
  type.declared = type.builtin = sql;
  return type;
}

Type make_type(Kind kind, std::string declared, std::string builtin) {
  Type type = parse_type(builtin);
  type.kind = kind;
  type.is_user_defined = declared != builtin;
  // Text stands in for an array of a user's type, and for an extension's.
  if (declared.ends_with("[]") && !type.element) type.element = Kind::kOther;
  if (element_name(declared).ends_with("hstore")) type.family = TypeFamily::kMap;
  type.declared = std::move(declared);
  type.builtin = std::move(builtin);
  return type;
}

// The spelling stays as it is, because a table whose types seem to have changed is scanned again.
void describe_elements(Type& array, const std::string& builtin) {
  Type described = parse_type(builtin + "[]");
  const bool is_told =
      builtin != "text" && (described.element != Kind::kOther || described.family == TypeFamily::kMoney);
  if (!is_told) {
    array.element = Kind::kOther;
    return;
  }
  described.declared = array.declared;
  described.builtin = array.builtin;
  described.is_user_defined = true;
  array = std::move(described);
}

std::string stand_in(const Type& type) {
  if (!type.element || type.builtin != "text") return type.builtin;
  switch (type.family) {
    case TypeFamily::kInteger:
      return standard_type(Kind::kInt, type.width).builtin + "[]";
    case TypeFamily::kTime:
      return "time[]";
    case TypeFamily::kBinaryJson:
      return "jsonb[]";
    case TypeFamily::kMoney:
      return "money[]";
    default:
      return std::string(widest_type(*type.element)) + "[]";
  }
}

}  // namespace tailrace::db::postgres

#include "kafka/formats/connect/field.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/text.h"
#include "model/json.h"

namespace tailrace::kafka::connect {
namespace {

struct Spelling {
  Form form;
  std::string_view type;
  std::string_view logical;
  Kind kind;
  std::string_view postgres;  // As its catalog spells it, to be equal to the type of a target's column.
};

// The first of each form is the one that is written.
constexpr std::array kSpellings = {
    Spelling{Form::kBool, "boolean", "", Kind::kBool, "boolean"},
    Spelling{Form::kInteger, "int64", "", Kind::kInt, "bigint"},
    Spelling{Form::kInteger, "int32", "", Kind::kInt, "integer"},
    Spelling{Form::kInteger, "int16", "", Kind::kInt, "smallint"},
    Spelling{Form::kInteger, "int8", "", Kind::kInt, "smallint"},
    Spelling{Form::kFloat, "float", "", Kind::kFloat32, "real"},
    Spelling{Form::kDouble, "double", "", Kind::kFloat64, "double precision"},
    Spelling{Form::kString, "string", "", Kind::kText, "text"},
    Spelling{Form::kBytes, "bytes", "", Kind::kBytes, "bytea"},
    Spelling{Form::kDecimal, "bytes", "org.apache.kafka.connect.data.Decimal", Kind::kDecimal, "numeric"},
    Spelling{Form::kVariableDecimal, "struct", "io.debezium.data.VariableScaleDecimal", Kind::kDecimal,
             "numeric"},
    Spelling{Form::kDate, "int32", "io.debezium.time.Date", Kind::kDate, "date"},
    Spelling{Form::kDate, "int32", "org.apache.kafka.connect.data.Date", Kind::kDate, "date"},
    Spelling{Form::kMilliTime, "int32", "io.debezium.time.Time", Kind::kTime, "time without time zone"},
    Spelling{Form::kMilliTime, "int32", "org.apache.kafka.connect.data.Time", Kind::kTime,
             "time without time zone"},
    Spelling{Form::kMicroTime, "int64", "io.debezium.time.MicroTime", Kind::kTime, "time without time zone"},
    Spelling{Form::kNanoTime, "int64", "io.debezium.time.NanoTime", Kind::kTime, "time without time zone"},
    Spelling{Form::kMilliTimestamp, "int64", "io.debezium.time.Timestamp", Kind::kTimestamp,
             "timestamp without time zone"},
    Spelling{Form::kMilliTimestamp, "int64", "org.apache.kafka.connect.data.Timestamp", Kind::kTimestamp,
             "timestamp without time zone"},
    Spelling{Form::kMicroTimestamp, "int64", "io.debezium.time.MicroTimestamp", Kind::kTimestamp,
             "timestamp without time zone"},
    Spelling{Form::kNanoTimestamp, "int64", "io.debezium.time.NanoTimestamp", Kind::kTimestamp,
             "timestamp without time zone"},
    Spelling{Form::kZonedTimestamp, "string", "io.debezium.time.ZonedTimestamp", Kind::kTimestampTz,
             "timestamp with time zone"},
    Spelling{Form::kZonedTime, "string", "io.debezium.time.ZonedTime", Kind::kOther, "time with time zone"},
    Spelling{Form::kDuration, "int64", "io.debezium.time.MicroDuration", Kind::kOther, "interval"},
    Spelling{Form::kJson, "string", "io.debezium.data.Json", Kind::kJson, "json"},
    Spelling{Form::kJson, "map", "", Kind::kJson, "json"},
    Spelling{Form::kDate, "string", "io.debezium.time.IsoDate", Kind::kDate, "date"},
    Spelling{Form::kMicroTime, "string", "io.debezium.time.IsoTime", Kind::kTime, "time without time zone"},
    Spelling{Form::kMicroTimestamp, "string", "io.debezium.time.IsoTimestamp", Kind::kTimestamp,
             "timestamp without time zone"},
    Spelling{Form::kDuration, "string", "io.debezium.time.Interval", Kind::kOther, "interval"},
    Spelling{Form::kUuid, "string", "io.debezium.data.Uuid", Kind::kUuid, "uuid"},
    Spelling{Form::kBits, "bytes", "io.debezium.data.Bits", Kind::kOther, "bit varying"},
    Spelling{Form::kPoint, "struct", "io.debezium.data.geometry.Point", Kind::kOther, "point"},
    Spelling{Form::kGeometry, "struct", "io.debezium.data.geometry.Geometry", Kind::kBytes, "bytea"},
    Spelling{Form::kGeometry, "struct", "io.debezium.data.geometry.Geography", Kind::kBytes, "bytea"}};

constexpr std::string_view kWkbFields =
    R"({"type":"bytes","optional":true,"field":"wkb"},{"type":"int32","optional":true,"field":"srid"})";

// A type's name without its sizes, and those.
struct Parts {
  std::string name;
  std::vector<int> sizes;

  explicit Parts(std::string_view type) {
    const std::size_t open = type.find('(');
    const std::size_t close = type.rfind(')');
    name = lower_case(type.substr(0, open));
    if (open == std::string_view::npos || close == std::string_view::npos) return;
    name += type.substr(close + 1);
    for (const std::string_view size : split(type.substr(open + 1, close - open - 1), ','))
      sizes.push_back(parse_number<int>(size).value_or(0));
  }

  [[nodiscard]] int size_or(int fallback) const { return sizes.empty() ? fallback : sizes[0]; }
};

Field of(Form form) {
  const Spelling& spelling = *std::ranges::find(kSpellings, form, &Spelling::form);
  return {.form = form, .type = std::string(spelling.type), .logical = std::string(spelling.logical)};
}

Field integer(int bits, std::string logical = {}) {
  return {.form = Form::kInteger, .type = fmt::format("int{}", bits), .logical = std::move(logical)};
}

Field decimal(const std::vector<int>& sizes, const Modes& modes) {
  if (modes.decimals != "precise") return of(modes.decimals == "string" ? Form::kString : Form::kDouble);
  if (sizes.empty()) return of(Form::kVariableDecimal);
  Field field = of(Form::kDecimal);
  field.parameters["scale"] = std::to_string(sizes.size() > 1 ? sizes[1] : 0);
  if (sizes[0] > 0) field.parameters["connect.decimal.precision"] = std::to_string(sizes[0]);
  return field;
}

Field bits(int length) {
  Field field = of(length == 1 ? Form::kBool : Form::kBits);
  if (length != 1) field.parameters["length"] = std::to_string(length);
  return field;
}

Field zoned(int digits) {
  Field field = of(Form::kZonedTimestamp);
  field.fraction_digits = digits;
  return field;
}

Field by_kind(Kind kind, const Modes& modes) {
  if (kind == Kind::kDecimal) return decimal({}, modes);
  if (kind == Kind::kTime) return of(Form::kMicroTime);
  if (kind == Kind::kTimestamp) return of(Form::kMicroTimestamp);
  if (kind == Kind::kOther) return of(Form::kString);
  return of(std::ranges::find(kSpellings, kind, &Spelling::kind)->form);
}

Field postgres_field(const Type& type, const Modes& modes) {
  const Parts parts(type.builtin);
  const std::string& name = parts.name;
  const bool is_coarse = parts.size_or(6) <= 3;
  if (name == "smallint" || name == "integer") return integer(name == "smallint" ? 16 : 32);
  if (name == "oid") return integer(64);
  if (name == "numeric") return decimal(parts.sizes, modes);
  if (name == "money") return decimal({0, 2}, modes);
  if (type.kind == Kind::kTime) return of(is_coarse ? Form::kMilliTime : Form::kMicroTime);
  if (type.kind == Kind::kTimestamp) return of(is_coarse ? Form::kMilliTimestamp : Form::kMicroTimestamp);
  if (type.kind == Kind::kTimestampTz) return zoned(parts.size_or(6));
  if (name == "time with time zone") return of(Form::kZonedTime);
  if (name.starts_with("interval")) return of(Form::kDuration);
  if (name == "bit" || name == "bit varying") return bits(parts.size_or(INT32_MAX));
  if (name == "point") return of(Form::kPoint);
  if (name == "xml") return {.logical = "io.debezium.data.Xml"};
  return type.declared.ends_with("hstore") ? of(Form::kJson) : by_kind(type.kind, modes);
}

Kind postgres_item_kind(const std::string& builtin) {
  static const std::map<std::string, Kind> kinds = {{"boolean", Kind::kBool},
                                                    {"smallint", Kind::kInt},
                                                    {"integer", Kind::kInt},
                                                    {"bigint", Kind::kInt},
                                                    {"real", Kind::kFloat32},
                                                    {"double precision", Kind::kFloat64},
                                                    {"numeric", Kind::kDecimal},
                                                    {"bytea", Kind::kBytes},
                                                    {"date", Kind::kDate},
                                                    {"time without time zone", Kind::kTime},
                                                    {"timestamp without time zone", Kind::kTimestamp},
                                                    {"timestamp with time zone", Kind::kTimestampTz},
                                                    {"json", Kind::kJson},
                                                    {"jsonb", Kind::kJson},
                                                    {"uuid", Kind::kUuid}};
  const auto found = kinds.find(Parts(builtin).name);
  return found == kinds.end() ? Kind::kOther : found->second;
}

// The labels of enum('a','b''c').
Field labelled(std::string_view builtin, std::string logical) {
  std::string allowed;
  bool is_inside = false;
  const std::string_view list = builtin.substr(builtin.find('('));
  for (std::size_t at = 0; at < list.size(); ++at) {
    if (is_inside && (list.substr(at, 2) == "''" || list[at] == '\\')) {
      allowed += list[++at];
    } else if (list[at] == '\'') {
      is_inside = !is_inside;
    } else if (list[at] == ',') {
      allowed += is_inside ? "\\," : ",";
    } else if (is_inside) {
      allowed += list[at];
    }
  }
  return {.logical = std::move(logical), .parameters = {{"allowed", allowed}}};
}

Field mysql_field(const Type& type, const Modes& modes) {
  static const std::map<std::string, std::pair<int, int>> widths = {{"tinyint", {8, 16}},
                                                                    {"smallint", {16, 32}},
                                                                    {"mediumint", {32, 32}},
                                                                    {"int", {32, 64}},
                                                                    {"bigint", {64, 64}}};
  const Parts parts(type.builtin);
  const std::string name = parts.name.substr(0, parts.name.find(' '));
  if (name == "bit") return bits(parts.size_or(1));
  if (type.kind == Kind::kUnsigned && modes.has_precise_unsigned) return decimal({0, 0}, {});
  if (widths.contains(name))
    return integer(parts.name.find("unsigned") == std::string::npos ? widths.at(name).first
                                                                    : widths.at(name).second);
  if (name == "year") return integer(32, "io.debezium.time.Year");
  if (name == "decimal") return decimal(parts.sizes, modes);
  if (name == "datetime") return of(parts.size_or(0) <= 3 ? Form::kMilliTimestamp : Form::kMicroTimestamp);
  if (name == "timestamp") return zoned(parts.size_or(0));
  if (name == "enum") return labelled(type.builtin, "io.debezium.data.Enum");
  if (name == "set") return labelled(type.builtin, "io.debezium.data.EnumSet");
  if (name == "point") return of(Form::kPoint);
  const bool is_shape =
      name.starts_with("geom") || name.starts_with("multi") || name == "linestring" || name == "polygon";
  return is_shape ? of(Form::kGeometry) : by_kind(type.kind, modes);
}

std::string struct_fields(Form form) {
  if (form == Form::kVariableDecimal)
    return R"({"type":"int32","optional":false,"field":"scale"},{"type":"bytes","optional":false,"field":"value"})";
  if (form == Form::kGeometry)
    return R"({"type":"bytes","optional":false,"field":"wkb"},{"type":"int32","optional":true,"field":"srid"},)"
           R"({"type":"map","keys":{"type":"string","optional":false},"values":{"type":"string","optional":false},"optional":true,"field":"extensions"})";
  return R"({"type":"double","optional":false,"field":"x"},{"type":"double","optional":false,"field":"y"},)" +
         std::string(kWkbFields);
}

// Without the braces.
std::string item_schema(const Field& field, bool is_optional) {
  static const std::map<Form, std::string> docs = {{Form::kVariableDecimal, "Variable scaled decimal"},
                                                   {Form::kPoint, "Geometry (POINT)"},
                                                   {Form::kGeometry, "Geometry"}};
  std::string json = fmt::format(R"("type":"{}")", field.type);
  if (field.type == "struct") json += fmt::format(R"(,"fields":[{}])", struct_fields(field.form));
  json += fmt::format(R"(,"optional":{})", is_optional);
  if (!field.logical.empty())
    json += fmt::format(R"(,"name":"{}","version":{})", field.logical, field.form == Form::kGeometry ? 2 : 1);
  if (docs.contains(field.form)) json += fmt::format(R"(,"doc":"{}")", docs.at(field.form));
  std::vector<std::string> parameters;
  for (const auto& [name, value] : field.parameters)
    parameters.insert(parameters.begin(), fmt::format(R"("{}":{})", name, json_string(value)));
  return parameters.empty() ? json : fmt::format(R"({},"parameters":{{{}}})", json, join(parameters, ","));
}

}  // namespace

int Field::number(const std::string& parameter, int fallback) const {
  return parameters.contains(parameter) ? parse_number<int>(parameters.at(parameter)).value_or(fallback)
                                        : fallback;
}

Field field_for(const Column& column, std::string_view engine, const Modes& modes) {
  Type type = column.type;
  const bool is_array =
      engine == "postgresql" && (type.builtin.ends_with("[]") || type.declared.ends_with("[]"));
  if (is_array) {
    for (std::string* text : {&type.builtin, &type.declared})
      text->resize(text->size() - (text->ends_with("[]") ? 2 : 0));
    type.kind = postgres_item_kind(type.builtin);
  }
  Field field;
  if (engine == "postgresql" || type.is_computed) {
    field = postgres_field(type, modes);
  } else {
    field = engine == "mysql" ? mysql_field(type, modes) : by_kind(type.kind, modes);
  }
  field.name = column.name;
  field.is_array = is_array;
  field.source = std::move(type);
  return field;
}

void recognise(Field& field) {
  for (const std::string& logical : {field.logical, std::string()}) {
    const auto* const found = std::ranges::find_if(
        kSpellings, [&](const Spelling& each) { return each.type == field.type && each.logical == logical; });
    if (found == kSpellings.end()) continue;
    field.form = found->form;
    return;
  }
  throw Error(Fault::kRejected, fmt::format(R"(field "{}" is of the type {} {}, which has no column type)",
                                            field.name, field.type, field.logical));
}

Type type_of(const Field& field, bool is_postgres) {
  const Spelling& spelling = *std::ranges::find_if(
      kSpellings, [&](const Spelling& each) { return each.form == field.form && each.type == field.type; });
  if (field.is_hstore() && !field.is_array) return field.source;
  // A target takes an array only with its own item type, as it cannot check a conversion of the items.
  if (field.is_inferred && field.is_array && !field.has_digits)
    return {Kind::kOther, field.source.declared + "[]", field.source.builtin + "[]"};
  Kind kind = field.is_inferred && field.source.kind == Kind::kUnsigned ? Kind::kUnsigned : spelling.kind;
  std::string name(spelling.postgres);
  const int precision = field.number("connect.decimal.precision", 0);
  if (field.form == Form::kDecimal && precision > 0)
    name += fmt::format("({},{})", precision, field.number("scale", 0));
  if (!is_postgres && field.form == Form::kBits)
    kind = field.number("length", 64) < 64 ? Kind::kInt : Kind::kUnsigned;
  if (!is_postgres && field.form == Form::kPoint) kind = Kind::kBytes;
  if (field.is_array) return {Kind::kOther, name + "[]", name + "[]"};
  return {kind, name, name};
}

std::string schema_json(const Field& field, bool is_optional) {
  const std::string type = field.is_array ? fmt::format(R"("type":"array","items":{{{}}},"optional":{})",
                                                        item_schema(field, true), is_optional)
                                          : item_schema(field, is_optional);
  return fmt::format(R"({{{},"field":{}}})", type, json_string(field.name));
}

}  // namespace tailrace::kafka::connect

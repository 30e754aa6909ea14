#include "kafka/formats/connect/field.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>

#include "base/error.h"
#include "base/text.h"
#include "db/postgres/type_mapping.h"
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

Field of(Form form) {
  const Spelling& spelling = *std::ranges::find(kSpellings, form, &Spelling::form);
  return {.form = form, .type = std::string(spelling.type), .logical = std::string(spelling.logical)};
}

Field integer(int bits, std::string logical = {}) {
  return {.form = Form::kInteger, .type = fmt::format("int{}", bits), .logical = std::move(logical)};
}

// `digits` is 0 if only the scale is known.
Field decimal(std::optional<int> digits, int scale, const Modes& modes) {
  if (modes.decimals != "precise") return of(modes.decimals == "string" ? Form::kString : Form::kDouble);
  if (!digits) return of(Form::kVariableDecimal);
  Field field = of(Form::kDecimal);
  field.parameters["scale"] = std::to_string(scale);
  if (*digits > 0) field.parameters["connect.decimal.precision"] = std::to_string(*digits);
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
  if (kind == Kind::kDecimal) return decimal({}, 0, modes);
  if (kind == Kind::kTime) return of(Form::kMicroTime);
  if (kind == Kind::kTimestamp) return of(Form::kMicroTimestamp);
  if (kind == Kind::kOther) return of(Form::kString);
  return of(std::ranges::find(kSpellings, kind, &Spelling::kind)->form);
}

Field labelled(const Type& type) {
  std::string allowed;
  for (const std::string& label : type.labels) {
    if (&label != type.labels.data()) allowed += ',';
    for (const char each : label) allowed += each == ',' ? "\\," : std::string(1, each);
  }
  return {.logical = type.family == TypeFamily::kSet ? "io.debezium.data.EnumSet" : "io.debezium.data.Enum",
          .parameters = {{"allowed", allowed}}};
}

// Connect has no unsigned integers, so one takes the next larger size where there is one.
Field integer_field(const Type& type, const Modes& modes) {
  if (type.kind == Kind::kUnsigned && modes.has_precise_unsigned) return decimal(0, 0, {});
  const unsigned needed = static_cast<unsigned>(type.width) + (type.is_unsigned ? 1 : 0);
  return integer(static_cast<int>(std::min(64U, std::bit_ceil(needed))));
}

// `type` is no array. The connectors differ only in how they spell a time of day.
Field scalar_field(const Type& type, bool has_coarse_times, const Modes& modes) {
  using enum TypeFamily;
  const bool is_coarse = type.precision <= 3;
  switch (type.family) {
    case kInteger:
      return integer_field(type, modes);
    case kYear:
      return integer(32, "io.debezium.time.Year");
    case kBits:
    case kVaryingBits:
      return bits(type.length.value_or(INT32_MAX));
    case kDecimal:
      return decimal(type.precision, type.scale, modes);
    case kMoney:
      return decimal(0, std::max(2, type.precision.value_or(2)), modes);
    case kEnum:
    case kSet:
      return labelled(type);
    case kTime:
      return of(is_coarse && has_coarse_times ? Form::kMilliTime : Form::kMicroTime);
    case kTimeTz:
      return of(Form::kZonedTime);
    case kTimestamp:
      return of(is_coarse ? Form::kMilliTimestamp : Form::kMicroTimestamp);
    case kTimestampTz:
      return zoned(type.precision.value_or(0));
    case kInterval:
      return of(Form::kDuration);
    case kXml:
      return {.logical = "io.debezium.data.Xml"};
    case kMap:
      return of(Form::kJson);
    case kPoint:
      return of(Form::kPoint);
    case kGeometry:
      return of(Form::kGeometry);
    default:
      return type.builtin == "oid" ? integer(64) : by_kind(type.kind, modes);
  }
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
  const bool is_array = type.element.has_value();
  type.kind = type.element.value_or(type.kind);
  type.element.reset();
  for (std::string* text : {&type.builtin, &type.declared})
    text->resize(text->size() - (text->ends_with("[]") ? 2 : 0));
  Field field = scalar_field(type, engine != "mysql" || type.is_computed, modes);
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
    return db::postgres::make_type(Kind::kOther, field.source.declared + "[]", field.source.builtin + "[]");
  Kind kind = field.is_inferred && field.source.kind == Kind::kUnsigned ? Kind::kUnsigned : spelling.kind;
  std::string name(spelling.postgres);
  const int precision = field.number("connect.decimal.precision", 0);
  if (field.form == Form::kDecimal && precision > 0)
    name += fmt::format("({},{})", precision, field.number("scale", 0));
  if (!is_postgres && field.form == Form::kBits)
    kind = field.number("length", 64) < 64 ? Kind::kInt : Kind::kUnsigned;
  if (!is_postgres && field.form == Form::kPoint) kind = Kind::kBytes;
  if (field.is_array) return db::postgres::parse_type(name + "[]");
  return db::postgres::make_type(kind, name, name);
}

std::string schema_json(const Field& field, bool is_optional) {
  const std::string type = field.is_array ? fmt::format(R"("type":"array","items":{{{}}},"optional":{})",
                                                        item_schema(field, true), is_optional)
                                          : item_schema(field, is_optional);
  return fmt::format(R"({{{},"field":{}}})", type, json_string(field.name));
}

}  // namespace tailrace::kafka::connect

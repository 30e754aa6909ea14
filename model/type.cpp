#include "model/type.h"

#include <fmt/core.h>

#include <map>

namespace tailrace {
namespace {

Type widest_standard_type(Kind kind) {
  using enum TypeFamily;
  constexpr int kMicrosDigits = 6;
  static const std::map<Kind, Type> widest = {
      {Kind::kBool, {.builtin = "boolean", .family = kBoolean}},
      {Kind::kInt, {.builtin = "bigint", .family = kInteger, .width = 64}},
      {Kind::kDecimal, {.builtin = "numeric", .family = kDecimal}},
      {Kind::kFloat64, {.builtin = "double precision", .family = kFloat, .width = 64}},
      {Kind::kText, {.builtin = "text", .family = kText}},
      {Kind::kBytes, {.builtin = "bytea", .family = kBytes}},
      {Kind::kDate, {.builtin = "date", .family = kDate}},
      {Kind::kTime, {.builtin = "time without time zone", .family = kTime, .precision = kMicrosDigits}},
      {Kind::kTimestamp,
       {.builtin = "timestamp without time zone",
        .family = kTimestamp,
        .width = 64,
        .precision = kMicrosDigits}},
      {Kind::kTimestampTz,
       {.builtin = "timestamp with time zone",
        .family = kTimestampTz,
        .width = 64,
        .precision = kMicrosDigits}},
      {Kind::kJson, {.builtin = "json", .family = kJson}},
      {Kind::kUuid, {.builtin = "uuid", .family = kUuid}}};
  return widest.at(kind);
}

}  // namespace

Type standard_type(Kind kind, int size, int scale) {
  Type type = widest_standard_type(kind);
  type.kind = kind;
  if (kind == Kind::kInt && size > 0 && size < type.width) {
    type.width = size;
    type.builtin = size == 16 ? "smallint" : "integer";
  } else if (kind == Kind::kDecimal && size > 0) {
    type.precision = size;
    type.scale = scale;
    type.builtin = fmt::format("numeric({},{})", size, scale);
  } else if (kind == Kind::kText && size > 0) {
    type.length = size;
    type.builtin = fmt::format("character varying({})", size);
  }
  type.declared = type.builtin;
  return type;
}

}  // namespace tailrace

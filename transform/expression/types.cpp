#include "transform/expression/types.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.h"

namespace tailrace::transform {
namespace {

struct TypeName {
  std::string_view name;
  ValueType type;
};

// The first name of each type is the one that PostgreSQL's catalog gives it.
constexpr std::array kTypeNames = {TypeName{"boolean", {Kind::kBool}},
                                   TypeName{"bool", {Kind::kBool}},
                                   TypeName{"bigint", {Kind::kInt, kBigintDigits}},
                                   TypeName{"integer", {Kind::kInt, kIntegerDigits}},
                                   TypeName{"int", {Kind::kInt, kIntegerDigits}},
                                   TypeName{"smallint", {Kind::kInt, kSmallintDigits}},
                                   TypeName{"numeric", {Kind::kDecimal}},
                                   TypeName{"decimal", {Kind::kDecimal}},
                                   TypeName{"double precision", {Kind::kFloat64}},
                                   TypeName{"double", {Kind::kFloat64}},
                                   TypeName{"float", {Kind::kFloat64}},
                                   TypeName{"float8", {Kind::kFloat64}},
                                   TypeName{"text", {Kind::kText}},
                                   TypeName{"varchar", {Kind::kText}},
                                   TypeName{"character varying", {Kind::kText}},
                                   TypeName{"bytea", {Kind::kBytes}},
                                   TypeName{"blob", {Kind::kBytes}},
                                   TypeName{"date", {Kind::kDate}},
                                   TypeName{"time without time zone", {Kind::kTime}},
                                   TypeName{"time", {Kind::kTime}},
                                   TypeName{"timestamp without time zone", {Kind::kTimestamp}},
                                   TypeName{"timestamp", {Kind::kTimestamp}},
                                   TypeName{"datetime", {Kind::kTimestamp}},
                                   TypeName{"timestamp with time zone", {Kind::kTimestampTz}},
                                   TypeName{"timestamptz", {Kind::kTimestampTz}},
                                   TypeName{"json", {Kind::kJson}},
                                   TypeName{"uuid", {Kind::kUuid}}};

constexpr std::array kNumberLadder = {Kind::kInt, Kind::kDecimal, Kind::kFloat64};
constexpr std::array kTimeLadder = {Kind::kDate, Kind::kTimestamp, Kind::kTimestampTz};

ValueType declared_decimal(const Type& column) {
  const int digits = column.precision.value_or(0);
  const bool is_plain = digits > 0 && column.scale >= 0 && column.scale <= digits;
  return is_plain ? decimal_type(digits - column.scale, column.scale) : ValueType{Kind::kDecimal};
}

}  // namespace

std::string ValueType::text() const {
  if (kind == Kind::kNull) return "null";
  if (kind == Kind::kDecimal && size > 0) return fmt::format("numeric({},{})", size, scale);
  if (kind == Kind::kText && size > 0) return fmt::format("character varying({})", size);
  const auto is_this = [&](const TypeName& each) { return each.type == *this; };
  const auto* const found = std::ranges::find_if(kTypeNames, is_this);
  return found == kTypeNames.end() ? "bigint" : std::string(found->name);
}

Type ValueType::column_type() const {
  const int bits = size == kSmallintDigits ? 16 : 32;
  const int integer_size = size == kSmallintDigits || size == kIntegerDigits ? bits : 0;
  Type type = standard_type(kind == Kind::kNull ? Kind::kText : kind,
                            kind == Kind::kInt ? integer_size : size, scale);
  type.is_computed = true;
  return type;
}

std::optional<ValueType> type_named(std::string_view name) {
  const auto* const found = std::ranges::find(kTypeNames, name, &TypeName::name);
  return found == kTypeNames.end() ? std::nullopt : std::optional(found->type);
}

ValueType type_of_column(const Type& column, bool is_enforced) {
  switch (column.kind) {
    case Kind::kInt:
      return {Kind::kInt, kBigintDigits};
    case Kind::kUnsigned:
      return decimal_type(kBigintDigits + 1, 0);
    case Kind::kDecimal:
      return is_enforced ? declared_decimal(column) : ValueType{Kind::kDecimal};
    case Kind::kFloat32:
      return {Kind::kFloat64};
    case Kind::kOther:
      return {Kind::kText};
    default:
      return {column.kind};
  }
}

ValueType decimal_type(int whole_digits, int scale) {
  if (whole_digits + scale > kMostDeclaredDigits) return {Kind::kDecimal};
  return {Kind::kDecimal, std::max(1, whole_digits + scale), scale};
}

std::optional<int> promotion_cost(Kind from, Kind to) {
  if (from == to || from == Kind::kNull) return 0;
  for (const auto& ladder : {kNumberLadder, kTimeLadder}) {
    const auto* const low = std::ranges::find(ladder, from);
    const auto* const high = std::ranges::find(ladder, to);
    if (low < high && high != ladder.end()) return static_cast<int>(high - low);
  }
  return std::nullopt;
}

std::optional<ValueType> common_type(const ValueType& one, const ValueType& other) {
  if (one.kind == Kind::kNull) return other;
  if (other.kind == Kind::kNull) return one;
  if (!promotion_cost(one.kind, other.kind) && !promotion_cost(other.kind, one.kind)) return std::nullopt;
  const Kind kind = promotion_cost(one.kind, other.kind) ? other.kind : one.kind;
  if (one.size == 0 || other.size == 0) return ValueType{kind};
  if (kind != Kind::kDecimal) return ValueType{kind, std::max(one.size, other.size)};
  return decimal_type(std::max(one.size - one.scale, other.size - other.scale),
                      std::max(one.scale, other.scale));
}

}  // namespace tailrace::transform

#include "capture/schema/binding.h"

#include <fmt/core.h>

#include "model/row.h"
#include "model/widening.h"
#include "transform/expression/casts.h"

namespace tailrace::capture {
namespace {

// The cast has seen to the size of the other kinds.
bool has_room_for(const Type& type, const Value& value) {
  if (value.kind == Kind::kText && (type.length || type.has_labels()))
    return type.is(TypeFamily::kText) && holds_characters(type, std::ssize(value.bytes));
  if (value.kind != Kind::kInt) return true;
  return type.is(TypeFamily::kInteger) ? holds_integer(type, value.number)
                                       : std::in_range<std::int8_t>(value.number);
}

// NULL if the type cannot hold it exactly.
Value converted_value(const Value& value, const Type& type, transform::Frame& frame) {
  if (value.kind <= Kind::kUnchanged) return value;
  if (value.kind == Kind::kInt && type.kind == Kind::kUnsigned)
    return value.number < 0 ? Value() : Value::of(Kind::kUnsigned, value.number);
  try {
    const Value result = transform::cast_exactly(value, transform::type_of_column(type, true), frame);
    return result.kind == type.kind && has_room_for(type, result) ? result : Value();
  } catch (const transform::BadValue&) {
    return {};
  }
}

}  // namespace

std::optional<Binding> Binding::as_planned(
    const Table& table, const std::function<std::optional<std::size_t>(const db::ColumnInfo&)>& position_of) {
  Binding binding{.schema = table.schema};
  for (const Column& column : table.schema->columns) {
    const db::ColumnInfo& info = *table.plan.info.column(column.name);
    if (!binding.inputs.emplace_back(Input{position_of(info), info}).position) return std::nullopt;
  }
  return binding;
}

std::optional<ReportKind> Binding::adapt(std::string& row, ReportKind kind) const {
  transform::Frame frame;
  std::string adapted;
  RowReader values(row);
  for (const Input& input : inputs) {
    Value value = values.next();
    if (input.converted && !value.is_null()) {
      value = converted_value(value, *input.converted, frame);
      if (value.is_null() && input.is_copied) return std::nullopt;
    }
    if (input.is_needed) value = {.kind = Kind::kUnchanged};
    if (value.kind == Kind::kUnchanged && (input.is_needed || input.converted)) kind = ReportKind::kVagueRow;
    put_value(adapted, value);
  }
  row = std::move(adapted);
  return kind;
}

}  // namespace tailrace::capture

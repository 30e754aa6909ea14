#include "sinks/naming/field_names.h"

#include <algorithm>
#include <vector>

#include "base/tagged.h"
#include "base/text.h"
#include "db/table_info.h"
#include "sinks/naming/column_names.h"
#include "sinks/sql/shape.h"

namespace tailrace::sinks {

FieldNames::FieldNames(Sink& sink, NameStyle style, const std::string& topic)
    : sink_(sink), style_(style), topic_(topic), key_("fields/" + digest(topic)) {}

void FieldNames::start() {
  sink_.set_metadata(key_, style_ == NameStyle::kKeep ? "" : encode_record(Shape{.lineage = topic_}));
}

Schema FieldNames::apply(const Schema& version, bool has_records) {
  if (sink_.metadata(key_).empty()) {
    if (has_records || style_ == NameStyle::kKeep) return version;
    start();
  }
  auto shape = decode_record<Shape>(sink_.metadata(key_));
  db::TableInfo fields;
  for (const Shape::Place& place : shape.places) fields.columns.push_back({.name = place.name});
  const ColumnNames names(style_, {}, version, fields, shape);
  Schema named = names.in_target(version);
  for (const Column& column : named.columns) {
    if (!shape.owns(column.name)) shape.places.push_back({.name = column.name});
    std::ranges::find(shape.places, column.name, &Shape::Place::name)->id = column.id;
  }
  names.record(shape);
  sink_.set_metadata(key_, encode_record(shape));
  return named;
}

}  // namespace tailrace::sinks

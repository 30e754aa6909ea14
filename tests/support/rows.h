#pragma once

#include <initializer_list>
#include <string>
#include <vector>

#include "base/text.h"
#include "model/row.h"
#include "model/schema.h"
#include "model/value_text.h"

namespace tailrace::test {

using Lines = std::vector<std::string>;

inline std::string row_of(std::initializer_list<Value> values) {
  std::string row;
  for (const Value& value : values) put_value(row, value);
  return row;
}

inline std::string key_of(std::int64_t id) { return row_of({Value::integer(id)}); }

// A row such as "(1,tea)", or "-" for an absent image.
inline std::string show(std::string_view row) {
  if (row.empty()) return "-";
  Lines cells;
  for (RowReader reader(row); !reader.done();) cells.push_back(to_text(reader.next()));
  return "(" + join(cells, ",") + ")";
}

// A table with the integer key "id" and then these text columns, all compared.
inline Schema table_of(const std::string& name, const Lines& texts) {
  Schema schema{.engine = "sqlite", .name = {.table = name}, .key = {0}, .compared = {0}};
  schema.columns.push_back({1, "id", {Kind::kInt, "INTEGER"}});
  for (const std::string& text : texts) {
    schema.compared.push_back(schema.columns.size());
    schema.columns.push_back({schema.columns.back().id + 1, text, {Kind::kText, "TEXT"}});
  }
  return schema;
}

}  // namespace tailrace::test

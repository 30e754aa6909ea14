#include "capture/hiding/former_names.h"

#include <algorithm>

#include "transform/hiding/inheritance.h"

namespace tailrace::capture {
namespace {

bool stands_ahead(const stream::SourceTable& table, const std::string& one, const std::string& other) {
  return table.column(one) < table.column(other);
}

// A name that was added again after its column was renamed has moved behind its old neighbours.
bool has_left_its_place(const stream::SourceTable& now, const stream::SourceTable& before,
                        const std::string& name) {
  return now.column(name) == nullptr || !has_place_of(now, name, before, name);
}

void inherit_names(stream::SourceTable& now, const stream::SourceTable& before) {
  for (stream::SourceTable::Column& column : now.columns) {
    if (const stream::SourceTable::Column* const same = before.column(column.name)) {
      column.former_names = same->former_names;
      continue;
    }
    for (const stream::SourceTable::Column& old : before.columns) {
      if (old.kind != column.kind || !has_left_its_place(now, before, old.name) ||
          !has_place_of(now, column.name, before, old.name))
        continue;
      column.former_names.insert(old.former_names.begin(), old.former_names.end());
      column.former_names.insert(old.name);
    }
  }
}

}  // namespace

stream::SourceTable source_table_of(const Plan& plan, const stream::SourceTable* before) {
  stream::SourceTable table{.name = plan.name, .id = plan.info.id};
  for (const db::ColumnInfo& column : plan.info.columns) {
    table.columns.push_back(
        {.name = column.name,
         .number = column.number,
         .kind = column.type.kind,
         .declared = column.type.declared,
         .is_hidden = transform::exposure_of(plan.options, column.name) != transform::Exposure::kClear});
  }
  if (before != nullptr && (before->id == 0 || before->id != table.id)) inherit_names(table, *before);
  return table;
}

bool has_place_of(const stream::SourceTable& now, const std::string& column,
                  const stream::SourceTable& before, const std::string& old) {
  return std::ranges::all_of(now.columns, [&](const stream::SourceTable::Column& other) {
    return other.name == column || before.column(other.name) == nullptr ||
           stands_ahead(now, other.name, column) == stands_ahead(before, other.name, old);
  });
}

}  // namespace tailrace::capture

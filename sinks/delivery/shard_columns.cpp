#include "sinks/delivery/shard_columns.h"

#include <algorithm>

namespace tailrace::sinks {
namespace {

bool has_column_named(const Schema& version, const std::string& name) {
  return std::ranges::count(version.columns, name, &Column::name) > 0;
}

}  // namespace

std::vector<VacatedColumn> vacated_columns(const stream::Stream& stream, const AssessedTable& assessed,
                                           const Schema& before) {
  const Schema& now = *assessed.spec.schema;
  std::vector<VacatedColumn> columns;
  if (now.shard.empty() || before.shard != now.shard) return columns;
  const std::vector<stream::HiddenColumn> hidden = stream.hidden().of(now.table_id);
  for (const Column& old : before.columns) {
    const Column* const same = now.column(old.id);
    const bool moves_past =
        assessed.spec.load != Load::kUpsert && same != nullptr && !has_column_named(before, same->name);
    const bool is_left = assessed.spec.load < Load::kHistory && !has_column_named(now, old.name);
    if ((!moves_past && !is_left) || std::ranges::count(hidden, old.id, &stream::HiddenColumn::id) > 0)
      continue;
    columns.push_back({.id = old.id, .name = old.name, .keeps_copy = same == nullptr});
  }
  return columns;
}

bool reuses_a_column(const stream::Stream& stream, const AssessedTable& assessed, const Schema& before) {
  const Schema& now = *assessed.spec.schema;
  if (now.shard.empty() || assessed.holds_events) return false;
  const std::vector<SchemaPtr> versions = stream.hidden().versions(now.table_id);
  return std::ranges::any_of(now.columns, [&](const Column& column) {
    const Column* const was = before.column(column.id);
    if (was != nullptr && was->name == column.name) return false;
    return std::ranges::any_of(versions, [&](const SchemaPtr& version) {
      if (version->is_interim) return false;
      const Column* const same = version->column(column.id);
      const bool is_another = same == nullptr || same->name != column.name;
      return has_column_named(*version, column.name) && (is_another || version->id < before.id);
    });
  });
}

}  // namespace tailrace::sinks

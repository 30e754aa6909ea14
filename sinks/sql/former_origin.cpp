#include "sinks/sql/former_origin.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "base/text.h"
#include "sinks/delivery/target_state.h"
#include "sinks/sql/sql_sink.h"
#include "sinks/sql/target_rows.h"
#include "sinks/sql/version_writer.h"

namespace tailrace::sinks {
namespace {

// The table's last version with another origin under which it has loaded the target. Null if there is none.
SchemaPtr find_former_origin(const Sink& sink, const stream::Stream& stream, const TargetSpec& spec) {
  const Schema& now = *spec.schema;
  const std::vector<SchemaPtr> versions = stream.hidden().versions(now.table_id);
  const auto newest_first = versions | std::views::reverse;
  const auto found = std::ranges::find_if(newest_first, [&](const SchemaPtr& version) {
    if (version->shard.empty() || version->columns.back().name != now.columns.back().name) return false;
    const TargetState state = TargetState::of(sink, {.schema = version.get(), .target = spec.target});
    return state.table == now.table_id && state.table_name == now.name.text();
  });
  return found == newest_first.end() ? nullptr : *found;
}

// The names of a shard's metadata entries end in a digest of its target and its origin.
void move_metadata(Sink& sink, const TargetSpec& from, const TargetSpec& to) {
  const std::string old_end = digest(from.target.text() + from.shard_suffix());
  const std::string new_end = digest(to.target.text() + to.shard_suffix());
  for (const auto& [name, value] : Metadata(sink.all_metadata())) {
    if (!name.ends_with(old_end)) continue;
    sink.set_metadata(name.substr(0, name.size() - old_end.size()) + new_end, value);
    sink.set_metadata(name, "");
  }
}

}  // namespace

bool move_from_former_origin(Sink& sink, const stream::Stream& stream, const TargetSpec& spec) {
  auto* const sql = capability<SqlSink>(sink);
  if (sql == nullptr || spec.schema->shard.empty() || !sink.metadata(TargetState::name_for(spec)).empty())
    return false;
  db::Database& database = sql->database();
  const SchemaPtr former = find_former_origin(sink, stream, spec);
  const std::optional<db::TableInfo> table = former ? database.find_table(spec.target) : std::nullopt;
  if (!table) return false;
  const ColumnNames names =
      sql->column_names({.schema = former.get(), .target = spec.target, .is_ours = true}, *table);
  const NamedSpec named(names, spec);
  const std::string former_rows = shard_condition(database, *table, names.in_target(*former));
  // Rows that have the new origin already are another's, and on_existing decides about them.
  if (former_rows.empty() || count_target_rows(database, *table, named.spec(), {.limit = 1}) > 0)
    return false;
  database.cache().forget(spec.target);
  sql->begin();
  database.execute(fmt::format("UPDATE {} SET {} WHERE {}", database.quote_table(table->name),
                               shard_condition(database, *table, *named.spec().schema), former_rows));
  move_metadata(sink, {.schema = former.get(), .target = spec.target}, spec);
  // The events that it has not had would write rows with the old origin.
  TargetState state = TargetState::of(sink, spec);
  state.apply(TargetTransition::kMissedEvents);
  state.save(sink, TargetState::name_for(spec));
  return true;
}

}  // namespace tailrace::sinks

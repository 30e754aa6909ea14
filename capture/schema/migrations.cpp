#include "capture/schema/migrations.h"

#include <algorithm>

namespace tailrace::capture {

bool Migrations::look_again(Table& table, std::string_view tx) {
  context_.database.await_visible(tx);
  std::optional<db::TableInfo> now = context_.database.find_table(table.plan.name);
  if (!now && is_there_after_all(context_.database, table.plan.name))
    now = context_.database.find_table(table.plan.name);
  if (now && is_same_definition(*now, table.plan.info)) return true;
  if (table.departure == Departure::kNone) table.phase.apply(PhaseEvent::kCatalogDiffers);
  if (!now) {
    table.departure = Departure::kGone;
  } else if (table.departure != Departure::kNone || !replan_(table, *now)) {
    table.departure = Departure::kReshaped;
    // Its rows would look the same before and after.
    return !table.plan.hides_columns() || now->column_names() != table.plan.info.column_names();
  }
  return true;
}

std::optional<Binding> Migrations::bind(Table& table, const std::vector<ColumnMatch>& matches,
                                        const DescribeLogged& describe) {
  std::optional<Interim> interim = plan_interim(table, stream_.hidden(), matches, describe);
  if (!interim) return std::nullopt;
  if (interim->is_as_planned) return Binding{table.schema, std::move(interim->inputs)};
  // Before its first load has ended, a table has no past that such rows would continue.
  const bool has_past = table.adaptation != Adaptation::kImpossible &&
                        stream_.catalog().table(table.stored->table_id).is_complete;
  if (!has_past || table.departure == Departure::kReshaped) return std::nullopt;
  table.notice_migration(builder_);
  if (!interim->wider.empty()) {
    widen(table, interim->wider);
    interim = plan_interim(table, stream_.hidden(), matches, describe);
    if (!interim) return std::nullopt;
  }

  const SchemaPtr version =
      interim->version.is_interim ? stream_.catalog().add(std::move(interim->version)) : table.stored;
  if (!table.plan.transform) {
    Binding binding{.schema = version, .is_adapted = true};
    for (const std::size_t output : interim->outputs) binding.inputs.push_back(interim->inputs[output]);
    return binding;
  }
  Schema read = *table.schema;
  read.id = version->id;
  read.columns.resize(interim->inputs.size());
  if (version->is_interim) transforms_.add_interim(table, version, std::move(interim->outputs));
  return Binding{std::make_shared<Schema>(std::move(read)), std::move(interim->inputs), true};
}

// The targets get the room that they would have had if the catalog had been read at the time.
void Migrations::widen(Table& table, const std::map<std::uint32_t, Type>& types) {
  Schema next = *table.stored;
  for (Column& column : next.columns) {
    if (types.contains(column.id)) column.wider = types.at(column.id);
  }
  table.set_version(stream_.catalog().add(std::move(next)));
  table.definitions.advance({table.plan.info, table.stored}, builder_);
  transforms_.prepare(table, false);
  transforms_.add_present(table);
}

std::optional<Plan> last_plan(const SourceContext& context, const Definition& latest) {
  const db::TableInfo& info = latest.info;
  Plan plan{.name = info.name, .info = info};
  const std::optional<Error> error = survive(context.database, [&] {
    plan.options = context.config.table_options(context.source.name, info.name, info.in_default_space)
                       .value_or(plan.options);
    plan_columns(context, plan);
  });
  if (error) return std::nullopt;
  const Schema& emitted = plan.emitted();
  const bool shows_more = std::ranges::any_of(latest.info.columns, [&](const db::ColumnInfo& column) {
    return copy_in(emitted, column.name) != nullptr && copy_in(*latest.version, column.name) == nullptr;
  });
  if (shows_more || emitted.key_names() != latest.version->key_names()) return std::nullopt;
  return plan;
}

}  // namespace tailrace::capture

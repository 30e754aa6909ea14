#include "capture/trigger/objects.h"

#include <fmt/core.h>

#include <map>

#include "capture/schema/cascades.h"
#include "db/offset_table.h"

namespace tailrace::capture {
namespace {

void check_is_table(const Plan& plan) {
  if (plan.info.kind != db::TableKind::kView) return;
  throw plan.options.error("capture", "only a real table can have our triggers",
                           R"(use capture = "compare")");
}

std::map<TableName, db::RowChanges> ancestors_of(const std::vector<Plan*>& plans) {
  std::map<TableName, db::RowChanges> ancestors;
  for (const Plan* plan : plans) {
    for (const Cause& cause : plan->cascades.causes) ancestors[cause.table].add(cause.changes);
  }
  return ancestors;
}

}  // namespace

std::string trigger_owner(const SourceContext& context) {
  return fmt::format("source/{}/{}", context.config.name, context.source.name);
}

std::unique_ptr<db::Triggers> triggers_of(const SourceContext& context) {
  std::unique_ptr<db::Triggers> triggers = context.database.triggering().triggers(trigger_owner(context));
  if (!context.creates_objects()) triggers->leave_to_administrator(nullptr);
  if (context.source.options.number("max_connections", 4) >= 4) triggers->allow_second_connection();
  return triggers;
}

void check_triggers(const SourceContext& context, const std::vector<Plan*>& plans) {
  if (context.creates_objects()) context.database.writing().check_writable(db::OffsetRow::table(), false);
  if (context.database.find_table(db::OffsetRow::table())) {
    context.database.writing().check_writable(db::OffsetRow::table(), true);
  } else if (!context.creates_objects()) {
    throw db::needs_administrator(fmt::format("there is no table {}", db::OffsetRow::table().text()));
  }
  const std::unique_ptr<db::Triggers> triggers = triggers_of(context);
  check_each(plans, [&](Plan& plan) {
    check_is_table(plan);
    if (std::string misses = triggers->check(plan.info); !misses.empty())
      plan.notes.push_back(std::move(misses));
  });
  plan_cascades(context, plans, [&](const TableName& ancestor) {
    const std::string grant = triggers->grant_to_watch(ancestor);
    return grant.empty() ? "" : "that table needs our triggers too; to allow them, " + grant;
  });
  if (context.creates_objects()) return;
  const std::map<TableName, db::RowChanges> ancestors = ancestors_of(plans);
  check_each(plans, [&](const Plan& plan) {
    triggers->install(plan.info, plan.schema);
    for (const Cause& cause : plan.cascades.causes) triggers->watch(cause.table, ancestors.at(cause.table));
  });
}

void set_up_triggers(const SourceContext& context, const std::vector<Plan*>& plans, db::Script& script) {
  const std::unique_ptr<db::Activity> activity = context.database.activity();
  const std::string space = activity->own_space();
  script.add(db::OffsetRow(context.database, trigger_owner(context)).definition(space));
  script.add(activity->grant("SELECT, INSERT, UPDATE, DELETE", db::OffsetRow::table(space)));
  script.add(activity->grant_to_observe());
  const std::unique_ptr<db::Triggers> triggers = triggers_of(context);
  triggers->leave_to_administrator(&script);
  std::vector<TableName> kept;
  check_each(plans, [&](const Plan& plan) {
    check_is_table(plan);
    triggers->install(plan.info, plan.schema);
    kept.push_back(plan.name);
  });
  plan_cascades(context, plans, [](const TableName&) { return ""; });
  for (const auto& [name, changes] : ancestors_of(plans)) {
    script.add(activity->grant_to_read(name, {}));
    triggers->watch(name, changes);
    kept.push_back(db::Triggers::as_ancestor(name));
  }
  triggers->remove_except(kept);
}

void tear_down_triggers(const SourceContext& context, db::Script& script) {
  const std::unique_ptr<db::Triggers> triggers = triggers_of(context);
  triggers->leave_to_administrator(&script);
  triggers->remove_except({});
  const std::string space = context.database.activity()->own_space();
  db::OffsetRow offset(context.database, trigger_owner(context));
  if (!offset.is_readable()) return;
  if (offset.is_alone()) {
    script.add("DROP TABLE " + context.database.quote_table(db::OffsetRow::table(space)));
  } else if (offset.read()) {
    script.add(offset.removal(space));
  }
}

}  // namespace tailrace::capture

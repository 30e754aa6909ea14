#include "capture/schema/cascades.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/text.h"

namespace tailrace::capture {
namespace {

using Action = db::ForeignKey::Action;

// Reads each table's definition once.
class ForeignKeyCache {
 public:
  explicit ForeignKeyCache(db::Database& database) : database_(database) {}

  const db::ForeignKeys& of(const TableName& table) {
    if (!read_.contains(table)) read_.emplace(table, database_.silent_foreign_keys(table));
    return read_.at(table);
  }

 private:
  db::Database& database_;
  std::map<TableName, db::ForeignKeys> read_;
};

// The changes to the key's parent that can cause `effects` in its own table.
db::RowChanges causes_of(const db::RowChanges& effects, const db::ForeignKey& key) {
  const bool is_by_update = std::ranges::any_of(
      key.columns, [&](const std::string& column) { return effects.updates_of.contains(column); });
  db::RowChanges causes{.deletes = (effects.deletes && key.on_delete == Action::kCascade) ||
                                   (is_by_update && key.on_delete == Action::kSetNull)};
  if (is_by_update && key.on_update != Action::kNone)
    causes.updates_of.insert(key.referenced.begin(), key.referenced.end());
  return causes;
}

// Climbs from the table until nothing new turns up, which also ends a cycle.
std::map<TableName, db::RowChanges> find_causes(const TableName& table, ForeignKeyCache& foreign_keys) {
  // Columns that are not captured count too: a generated one may show them.
  db::RowChanges any{.deletes = true};
  for (const db::ForeignKey& key : foreign_keys.of(table).keys)
    any.updates_of.insert(key.columns.begin(), key.columns.end());

  std::map<TableName, db::RowChanges> found;
  std::vector<std::pair<TableName, db::RowChanges>> open = {{table, any}};
  while (!open.empty()) {
    const auto [child, effects] = std::move(open.back());
    open.pop_back();
    for (const db::ForeignKey& key : foreign_keys.of(child).keys) {
      const db::RowChanges causes = causes_of(effects, key);
      if (causes != db::RowChanges{} && found[key.parent].add(causes)) open.emplace_back(key.parent, causes);
    }
  }
  return found;
}

std::string describe(const std::vector<Cause>& causes) {
  std::vector<std::string> parts;
  for (const auto& [table, changes, keeps_history] : causes) {
    if (changes.deletes) parts.push_back("a delete from " + table.text());
    if (!changes.updates_of.empty())
      parts.push_back(fmt::format("an update of {} ({})", table.text(), fmt::join(changes.updates_of, ", ")));
  }
  return join(parts, " or ");
}

void plan_one(Plan& plan, ForeignKeyCache& foreign_keys, const Obstacle& obstacle) {
  const auto leave_to_sweep = [&](const std::string& what, const std::string& why) {
    plan.cascades.needs_sweep = true;
    plan.notes.push_back(fmt::format("{} is found only by sweep_every: {}", what, why));
  };
  const auto check_definition = [&](const TableName& table) {
    const std::string& grant = foreign_keys.of(table).missing_grant;
    if (grant.empty()) return;
    leave_to_sweep("a cascade into " + table.text(), "its foreign keys are hidden; to show them, " + grant);
  };
  check_definition(plan.name);
  for (auto& [parent, changes] : find_causes(plan.name, foreign_keys)) {
    if (!foreign_keys.of(parent).table_exists) continue;
    if (const std::string why = obstacle(parent); !why.empty()) {
      leave_to_sweep("a cascade from " + parent.text(), why);
      continue;
    }
    check_definition(parent);
    plan.cascades.causes.push_back({parent, std::move(changes), foreign_keys.of(parent).keeps_history});
  }
  if (plan.cascades.causes.empty()) return;
  plan.notes.push_back(fmt::format(
      "the server does not tell what ON DELETE or ON UPDATE of a foreign key does to this table, so it is "
      "scanned after {}",
      describe(plan.cascades.causes)));
}

}  // namespace

void plan_cascades(const SourceContext& context, const std::vector<Plan*>& plans, const Obstacle& obstacle) {
  ForeignKeyCache foreign_keys(context.database);
  std::vector<TableName> names;
  names.reserve(plans.size());
  for (const Plan* plan : plans) names.push_back(plan->name);
  const std::set<TableName> children = context.database.with_silent_foreign_keys(names);
  check_each(plans, [&](Plan& plan) {
    if (children.contains(plan.name)) plan_one(plan, foreign_keys, obstacle);
  });
}

// A key that is gone counts as much as a new one: it may have acted in a part of the log that is still
// unread.
void notice_other_cascades(Table& table, const std::string& watch, const stream::Stream& stream,
                           BatchBuilder& builder) {
  std::string watched = watch;
  for (const auto& [parent, changes, keeps_history] : table.plan.cascades.causes)
    watched += fmt::format(" {} {} {}", parent.text(), changes.deletes, fmt::join(changes.updates_of, ","));
  if (!watched.empty()) watched = digest(watched);
  const std::string entry_key = fmt::format("cascades/{}", table.schema->table_id);
  if (stream.metadata(entry_key).value_or("") == watched) return;
  table.request_rescan(builder);
  builder.batch().set_metadata(entry_key, watched);
}

}  // namespace tailrace::capture

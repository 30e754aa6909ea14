#include "db/postgres/alter/dependents.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "base/text.h"
#include "db/postgres/alter/attempt.h"

namespace tailrace::db::postgres {
namespace {

// Before PostgreSQL 15, it is the generated column that depends on its inputs, and not its expression.
constexpr std::string_view kGeneratedFrom = R"(
    SELECT attname, format('ALTER TABLE %s DROP %I', attrelid::regclass, attname),
        concat(format('ALTER TABLE %s ADD %I %s', attrelid::regclass, attname, format_type(atttypid, atttypmod)),
               ' COLLATE ' || nullif(attcollation, 0)::regcollation, ' GENERATED ALWAYS AS (', pg_get_expr(adbin, adrelid),
               CASE attgenerated WHEN 's' THEN ') STORED' ELSE ') VIRTUAL' END, CASE WHEN attnotnull THEN ' NOT NULL' END)
    FROM pg_attribute JOIN pg_attrdef d ON adrelid = attrelid AND adnum = attnum
    WHERE attrelid = {} AND attgenerated <> '' AND attname <> ALL ({}) AND EXISTS (
      SELECT FROM ({}) u
      WHERE (classid, objid, objsubid) IN (('pg_attrdef'::regclass, d.oid, 0), ('pg_class'::regclass, attrelid, attnum)))
    ORDER BY attnum)";

// The server itself rebuilds the indexes and constraints of a column with a new type. But it checks a foreign
// key against the rows, and a target that is loaded table by table need not pass at that moment.
constexpr std::string_view kBlocksRetyping = R"(
    classid IN ('pg_trigger'::regclass, 'pg_rewrite'::regclass, 'pg_policy'::regclass) OR (classid, objid) IN (
      SELECT k.tableoid, k.oid FROM pg_constraint k JOIN pg_class c ON c.oid = conrelid
      WHERE contype = 'f' AND pg_has_role(relowner, 'USAGE')))";

}  // namespace

Dependents::Dependents(Postgres& database, const TableInfo& table, const Alteration& change,
                       const std::vector<std::string>& retyped)
    : database_(database), table_(table), change_(change) {
  std::vector<std::string> leaving;
  for (const Move& move : change.moved) {
    leaving.push_back(move.parked);
    grants_ += redirected(grants_on(database, table.id, "attname = " + database.literal(move.parked)));
  }
  std::vector<std::string> columns = retyped;
  columns.insert(columns.end(), leaving.begin(), leaving.end());
  if (columns.empty()) return;
  for (const std::string& name : save_generated(columns)) {
    columns.push_back(name);
    leaving.push_back(name);
  }
  save_views(columns);
  save_others(columns, leaving);
}

std::vector<std::string> Dependents::save_generated(const std::vector<std::string>& inputs) {
  std::vector<std::string> names;
  std::vector<std::string> parked;
  parked.reserve(change_.moved.size());
  for (const Move& move : change_.moved) parked.push_back(move.parked);
  for (const auto& row :
       database_.query(fmt::format(kGeneratedFrom, table_.id, database_.literal(array_literal(parked)),
                                   users_of(database_, table_, inputs)))) {
    const std::string is_it = "attname = " + database_.literal(row[0]);
    names.push_back(row[0]);
    generated_.push_back(
        {"generated column " + database_.quote(row[0]), row[1],
         fmt::format("{}; {}{}", redirected(row[2]), column_settings(database_, table_.id, is_it),
                     grants_on(database_, table_.id, is_it))});
  }
  return names;
}

void Dependents::save_views(const std::vector<std::string>& columns) {
  for (View& view : views_above(database_, table_, columns)) {
    view.definition.create = redirected(view.definition.create);
    views_.push_back({view, settings_of(database_, view)});
  }
}

void Dependents::save_others(const std::vector<std::string>& columns,
                             const std::vector<std::string>& leaving) {
  std::vector<std::string> view_ids;
  view_ids.reserve(views_.size());
  for (const SavedView& each : views_) view_ids.push_back(std::to_string(each.view.id));
  std::string objects = fmt::format(
      "SELECT classid, objid FROM ({}) u WHERE {} UNION SELECT classid, objid FROM ({}) u UNION "
      "SELECT classid, objid FROM pg_depend WHERE refclassid = 'pg_class'::regclass AND refobjid = ANY "
      "('{}')",
      users_of(database_, table_, columns), kBlocksRetyping, users_of(database_, table_, leaving),
      array_literal(view_ids));
  if (change_.has_new_key) objects += " EXCEPT SELECT tableoid, oid FROM pg_constraint WHERE contype = 'p'";
  for (Definition& each : definitions_of(database_, objects)) {
    each.create = redirected(each.create);
    (each.label.starts_with("constraint") && each.create.find(" FOREIGN KEY ") == std::string::npos
         ? constraints_
         : others_)
        .push_back(std::move(each));
  }
}

std::string Dependents::redirected(std::string sql) const {
  for (const Move& move : change_.moved) {
    const std::string to = database_.quote(move.to);
    for (std::size_t at = sql.find(move.parked); at != std::string::npos;
         at = sql.find(move.parked, at + to.size()))
      sql.replace(at, move.parked.size(), to);
  }
  return sql;
}

void Dependents::drop() {
  const auto drop_one = [&](const Definition& each) { run_for(database_, each, each.drop); };
  std::ranges::for_each(others_.rbegin(), others_.rend(), drop_one);
  for (const SavedView& each : views_ | std::views::reverse) drop_one(each.view.definition);
  std::ranges::for_each(constraints_, drop_one);
  std::ranges::for_each(generated_, drop_one);
}

void Dependents::restore() {
  for (const Definition& each : generated_) run_for(database_, each, each.create);
  for (const Definition& each : constraints_) run_for(database_, each, each.create);
  if (!grants_.empty()) database_.execute(grants_);
  for (const auto& [view, settings] : views_) {
    run_for(database_, view.definition, view.definition.create + ";" + view.set_owner);
    revoke_all(database_, view);
    run_for(database_, view.definition, settings);
    // A refresh runs the query as the view's owner.
    if (view.is_populated) run_for(database_, view.definition, "REFRESH MATERIALIZED VIEW " + view.name);
  }
  for (const Definition& each : others_) {
    run_for(database_, each, each.create);
    if (!each.validate.empty()) try_statement(database_, each.validate);
  }
}

}  // namespace tailrace::db::postgres

#include "db/postgres/alter/views.h"

#include <fmt/core.h>

#include "base/text.h"
#include "db/postgres/alter/attempt.h"

namespace tailrace::db::postgres {
namespace {

// The limit ends the circles that rules can make.
constexpr std::string_view kViewsAbove = R"(
    WITH RECURSIVE above (id, depth) AS (
      SELECT ev_class, 1 FROM ({}) u JOIN pg_rewrite r ON classid = 'pg_rewrite'::regclass AND r.oid = objid
      WHERE rulename = '_RETURN'
      UNION
      SELECT ev_class, depth + 1 FROM above
      JOIN pg_depend ON refclassid = 'pg_class'::regclass AND refobjid = id AND classid = 'pg_rewrite'::regclass
      JOIN pg_rewrite r ON r.oid = objid AND ev_class <> id AND rulename = '_RETURN' WHERE depth < 1000)
    SELECT id, name, relname, query, lower(kind) || ' ' || name, format('DROP %s %s', kind, name),
        concat('CREATE ', kind, ' ', name,
               ' (' || (SELECT string_agg(quote_ident(attname), ', ' ORDER BY attnum) FROM pg_attribute
                        WHERE attrelid = id AND attnum > 0) || ')',
               (SELECT ' USING ' || quote_ident(amname) FROM pg_am WHERE oid = relam),
               ' WITH (' || (SELECT string_agg(format('%I = %L', option_name, option_value), ', ')
                             FROM pg_options_to_table(reloptions)) || ')',
               (SELECT ' TABLESPACE ' || quote_ident(spcname) FROM pg_tablespace WHERE oid = reltablespace),
               ' AS', query, CASE relkind WHEN 'm' THEN ' WITH NO DATA' END),
        format('ALTER %s %s OWNER TO %s', kind, name, relowner::regrole), pg_has_role(relowner, 'USAGE'),
        lowest = 1, relkind = 'm' AND relispopulated
    FROM (SELECT id, min(depth) AS lowest, max(depth) AS highest FROM above GROUP BY id) v JOIN pg_class c ON c.oid = id,
         LATERAL (SELECT CASE relkind WHEN 'm' THEN 'MATERIALIZED VIEW' ELSE 'VIEW' END,
                         format('%s.%I', relnamespace::regnamespace, relname), rtrim(pg_get_viewdef(id), ';')) d (kind, name, query)
    ORDER BY highest, id)";

// What needs the view or its row type, and is nothing that we make again.
constexpr std::string_view kViewBlockers = R"(
    SELECT pg_describe_object(classid, objid, objsubid) FROM pg_depend, pg_class c
    WHERE c.oid = {} AND deptype = 'n' AND classid IN ('pg_proc'::regclass, 'pg_class'::regclass, 'pg_type'::regclass)
      AND (refclassid, refobjid) IN (('pg_class'::regclass, c.oid), ('pg_type'::regclass, reltype))
    LIMIT 1)";

[[noreturn]] void refuse(const View& view, std::string_view reason) {
  throw cannot_follow(view.definition.label, reason, view.definition.drop, view.definition.create);
}

// A common table expression that hides the table from a view's query.
std::string retyped_table(Postgres& database, const TableInfo& table,
                          const std::map<std::string, std::string>& types) {
  std::vector<std::string> columns;
  columns.reserve(table.columns.size());
  for (const ColumnInfo& column : table.columns) {
    columns.push_back(fmt::format("NULL::{} AS {}",
                                  types.contains(column.name) ? types.at(column.name) : column.type.declared,
                                  database.quote(column.name)));
  }
  return fmt::format("{} AS (SELECT {})", database.quote(table.name.table), join(columns));
}

}  // namespace

std::vector<View> views_above(Postgres& database, const TableInfo& table,
                              const std::vector<std::string>& columns) {
  std::vector<View> views;
  for (const auto& row : database.query(fmt::format(kViewsAbove, users_of(database, table, columns)))) {
    views.push_back({.id = parse_number<std::uint32_t>(row[0]).value_or(0),
                     .name = row[1],
                     .bare_name = row[2],
                     .query = row[3],
                     .definition = {row[4], row[5], row[6]},
                     .set_owner = row[7],
                     .is_ours = row[8] == "t",
                     .is_direct = row[9] == "t",
                     .is_populated = row[10] == "t"});
  }
  return views;
}

std::string settings_of(Postgres& database, const View& view) {
  std::string sql = column_settings(database, view.id, "true") + grants_on(database, view.id, "true");
  for (const auto& row : database.query(fmt::format(R"(
      SELECT format('COMMENT ON %s IS %L;', {1}, remark) FROM obj_description({0}, 'pg_class') remark WHERE remark IS NOT NULL
      UNION ALL
      SELECT format('SECURITY LABEL FOR %I ON %s %s IS %L;', provider, CASE objsubid WHEN 0 THEN i.type ELSE 'COLUMN' END,
                    i.identity, label)
      FROM pg_seclabel, pg_identify_object(classoid, objoid, objsubid) i WHERE classoid = 'pg_class'::regclass AND objoid = {0})",
                                                    view.id, database.literal(view.definition.label))))
    sql += row[0];
  return sql;
}

void revoke_all(Postgres& database, const View& view) {
  const TextRows grantees = database.query(fmt::format(
      "SELECT string_agg(DISTINCT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END, ', ') "
      "FROM pg_class, aclexplode(coalesce(relacl, acldefault('r', relowner))) WHERE oid = {}::regclass",
      database.literal(view.name)));
  run_for(database, view.definition, fmt::format("REVOKE ALL ON {} FROM {}", view.name, grantees[0][0]));
}

// The server parses each query over stand-ins for the table and the views below. That proves something only
// if the query passes with the present types.
void check_views(Postgres& database, const TableInfo& table,
                 const std::map<std::string, std::string>& types) {
  std::vector<std::string> columns;
  columns.reserve(types.size());
  for (const auto& [name, type] : types) columns.push_back(name);
  // The queries then name the table without its schema.
  database.connection().run(
      "SELECT set_config('search_path', $1 || ', ' || current_setting('search_path'), true)",
      {database.quote(table.name.space)});
  std::string below;
  for (const View& view : views_above(database, table, columns)) {
    if (!view.is_ours) refuse(view, "the role in the url is no member of the role that owns it");
    if (const TextRows blockers = database.query(fmt::format(kViewBlockers, view.id)); !blockers.empty())
      refuse(view, blockers[0][0] + " depends on it");
    below += fmt::format(", {} AS ({})", database.quote(view.bare_name), view.query);
    const auto parse = [&](const std::map<std::string, std::string>& assumed) {
      return try_statement(
          database, fmt::format("PREPARE _tailrace_trial AS WITH {}{} SELECT; DEALLOCATE _tailrace_trial",
                                retyped_table(database, table, assumed), below));
    };
    if (const std::optional<Error> error = parse(types); error && !parse({})) refuse(view, error->what());
  }
}

std::vector<std::string> Postgres::views_on(const TableInfo& table, const std::string& column) {
  std::vector<std::string> names;
  for (const View& view : views_above(*this, table, {column})) {
    if (view.is_direct) names.push_back(view.name);
  }
  return names;
}

}  // namespace tailrace::db::postgres

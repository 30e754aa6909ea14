#include "db/postgres/database.h"

#include <fmt/core.h>

#include <algorithm>

#include "db/postgres/snapshot.h"
#include "db/postgres/types.h"
#include "model/text.h"
#include "model/widening.h"

namespace tailrace::db::postgres {
namespace {

constexpr int kOldestVersion = 14;

// The server would cut a longer name short without an error.
void check_name_length(const std::string& name) {
  constexpr std::size_t kLongest = 63;
  if (name.size() <= kLongest) return;
  throw Error(Fault::kNeedsPerson,
              fmt::format("the name \"{}\" is longer than PostgreSQL's {} bytes", name, kLongest),
              "choose a shorter target, or exclude the column");
}

// Changes are applied table by table, so a cascade could remove rows that the source still has.
void refuse_cascades(Connection& connection, const std::string& table) {
  const Result found = connection.run(
      "SELECT conrelid::regclass, quote_ident(conname) FROM pg_constraint "
      "WHERE contype = 'f' AND conparentid = 0 AND confrelid = $1::regclass AND (confdeltype NOT IN ('a', "
      "'r') OR confupdtype NOT IN ('a', 'r'))",
      {table});
  if (found.rows() == 0) return;
  throw Error(
      Fault::kNeedsPerson,
      fmt::format("a foreign key of {} would change its rows when {} is loaded", found.text(0, 0), table),
      fmt::format("ALTER TABLE {} DROP CONSTRAINT {}", found.text(0, 0), found.text(0, 1)));
}

std::string type_for(Connection& connection, const Schema& schema, const Type& type) {
  if (schema.engine != kEngine) return std::string(widest_type(type.kind));
  const bool is_known = type.declared == type.builtin ||
                        connection.run("SELECT to_regtype($1) IS NOT NULL", {type.declared}).flag(0, 0);
  return is_known ? type.declared : type.builtin;
}

}  // namespace

Engine engine() {
  return {.spec = {.name = kEngine, .schemes = {"postgresql", "postgres"}, .options = {{"password_file"}}},
          .spaces = Spaces::kSchemas,
          .instant_type = "timestamp with time zone",
          .connect = [](const config::Endpoint& endpoint, Purpose purpose, const std::stop_token& stop)
              -> std::unique_ptr<Database> { return std::make_unique<Postgres>(endpoint, purpose, stop); }};
}

Postgres::Postgres(const config::Endpoint& endpoint, Purpose purpose, const std::stop_token& stop)
    : connection_(endpoint, Connection::Mode::kSql, stop) {
  if (const int version = connection_.server_version() / 10000; version < kOldestVersion) {
    throw Error(Fault::kNeedsPerson, fmt::format("the server is PostgreSQL {}", version),
                fmt::format("use PostgreSQL {} or later", kOldestVersion));
  }
  // Each batch of sorted keys should be looked up in the index. Left alone, the planner scans the table.
  if (purpose == Purpose::kTarget) {
    connection_.run("SET enable_hashjoin = off; SET enable_mergejoin = off; SET enable_seqscan = off");
  }
}

TextRows Postgres::query(const std::string& sql) {
  const Result result = connection_.run(sql);
  TextRows rows;
  for (int row = 0; row < result.rows(); ++row) {
    rows.emplace_back();
    for (int column = 0; column < result.columns(); ++column) rows.back().push_back(result.text(row, column));
  }
  return rows;
}

void Postgres::define(const std::string& sql) {
  execute("SELECT pg_advisory_xact_lock(hashtext('tailrace')); " + sql);
}

void Postgres::rollback() {
  if (connection_.in_transaction()) execute("ROLLBACK");
}

// The rows of a table that inherits from this one are that table's, as they are in the log.
std::string Postgres::from(const TableInfo& table) const {
  return (table.kind == TableKind::kTable ? "ONLY " : "") + quote_table(table.name);
}

bool Postgres::is_locked(const TableInfo& table) {
  const std::string query =
      fmt::format("SELECT FROM pg_locks held WHERE mode = 'AccessExclusiveLock' AND {}", kLockIsOnTable);
  return connection_.run(query, {std::to_string(table.id)}).rows() > 0;
}

// The start time tells servers apart however their URLs are spelt, and needs no privilege.
std::string Postgres::identify(const TableName& name) {
  return connection_
      .run(
          "SELECT (pg_postmaster_start_time(), current_database(), coalesce(nullif($1, ''), "
          "current_schema()), $2::text)",
          {name.space, name.table})
      .text(0, 0);
}

void Postgres::await_visible(std::string_view tx) {
  const std::optional<Xid> xid = parse_number<Xid>(tx);
  while (xid && !Snapshot::take(connection_).has_ended(*xid)) pause_for(Duration(10), connection_.stop());
}

void Postgres::check_writable(const TableName& name, bool exists) {
  check_name_length(name.space);
  check_name_length(name.table);
  if (exists) refuse_cascades(connection_, quote_table(name));
  const Result result = connection_.run(R"(
      SELECT quote_ident(current_user), quote_ident(current_database()), quote_ident(n.nspname),
             has_database_privilege(current_database(), 'CREATE'), has_schema_privilege(n.oid, 'CREATE'),
             (SELECT bool_and(has_table_privilege(c.oid, p)) FROM unnest('{SELECT,INSERT,UPDATE,DELETE}'::text[]) p)
      FROM (SELECT) one
      LEFT JOIN pg_namespace n ON n.nspname = coalesce(nullif($1, ''), current_schema())
      LEFT JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = $2)",
                                        {name.space, name.table});
  std::string missing;
  if (exists) {
    if (!result.flag(0, 5)) missing = "SELECT, INSERT, UPDATE, DELETE ON " + quote_table(name);
  } else if (result.text(0, 2).empty()) {
    if (!result.flag(0, 3)) missing = "CREATE ON DATABASE " + result.text(0, 1);
  } else if (!result.flag(0, 4)) {
    missing = "CREATE ON SCHEMA " + result.text(0, 2);
  }
  if (missing.empty()) return;
  throw Error(Fault::kNeedsPerson,
              fmt::format("role {} may not {} table {}", result.text(0, 0), exists ? "write to" : "create",
                          name.text()),
              fmt::format("GRANT {} TO {}", missing, result.text(0, 0)));
}

void Postgres::create_table(const TableName& name, const Schema& schema) {
  for (const Column& column : schema.columns) check_name_length(column.name);
  // IF NOT EXISTS alone would still need the right to create schemas.
  if (!name.space.empty() &&
      connection_.run("SELECT FROM pg_namespace WHERE nspname = $1", {name.space}).rows() == 0) {
    define("CREATE SCHEMA IF NOT EXISTS " + quote(name.space));
  }
  define(create_table_sql(name, schema, [&](std::size_t position) {
    return type_for(connection_, schema, schema.columns[position].type);
  }));
}

void Postgres::alter_table(const TableInfo& table, const Schema& schema, const Alteration& change) {
  const std::string name = quote_table(table.name);
  std::vector<std::string> clauses;
  if (change.has_new_key) {
    const Result key = connection_.run(
        "SELECT quote_ident(conname) FROM pg_constraint WHERE conrelid = $1 AND contype = 'p'",
        {std::to_string(table.id)});
    if (key.rows() > 0) clauses.push_back("DROP CONSTRAINT " + key.text(0, 0));
  }
  for (const Column& column : schema.columns) {
    check_name_length(column.name);
    if (std::ranges::count(change.added, column.name) > 0)
      clauses.push_back(
          fmt::format("ADD {} {}", quote(column.name), type_for(connection_, schema, column.type)));
    if (std::ranges::count(change.widened, column.name) == 0) continue;
    const auto present = std::ranges::find(
        table.columns, column.name, [&](const ColumnInfo& each) { return change.new_name(each.name); });
    const std::string type = type_for(connection_, schema, column.type);
    // An enum or a domain counts as narrower than what stands in for it.
    const bool is_freed =
        present->type.declared != present->type.builtin && holds_all_of(type, present->type.builtin);
    if (is_freed || should_widen(present->type.builtin, type))
      clauses.push_back(fmt::format("ALTER {0} TYPE {1} USING {0}::{1}", quote(column.name), type));
  }
  for (const std::string& column : change.relaxed)
    clauses.push_back(fmt::format("ALTER {} DROP NOT NULL", quote(column)));
  if (change.has_new_key && !schema.key.empty())
    clauses.push_back(fmt::format("ADD PRIMARY KEY ({})", quote_all(schema.key_names())));
  // While it waits for a long query, every other query of the table waits for it.
  execute(fmt::format("SET LOCAL lock_timeout = '2s'; {} {}", rename_columns_sql(table.name, change),
                      clauses.empty() ? "" : fmt::format("ALTER TABLE {} {}", name, join(clauses))));
}

std::string printed(std::string_view expression) {
  return fmt::format("CASE WHEN num_nulls({0}) = 0 THEN format('%s', {0}) END", expression);
}

}  // namespace tailrace::db::postgres

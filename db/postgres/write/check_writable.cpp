// What keeps a role from writing to a table, or the table from keeping what is written.

#include <fmt/core.h>

#include "base/text.h"
#include "db/postgres/database.h"
#include "db/postgres/write/foreign_keys.h"

namespace tailrace::db::postgres {
namespace {

void check_session(Postgres& database, const TableName& name) {
  const std::vector<std::string> facts = database.cache().ask(kSessionFacts)[0];
  const std::string& role = facts[2];
  if (facts[3] == "t")
    throw Error(Fault::kOperatorAction, "the server is a standby", "connect to the primary");
  if (facts[4] == "t") {
    throw Error(Fault::kOperatorAction, fmt::format("the transactions of role {} are read-only", role),
                fmt::format("ALTER ROLE {} SET default_transaction_read_only = off", role));
  }
  if (facts[1].empty() && name.space.empty()) {
    throw Error(
        Fault::kOperatorAction, fmt::format("role {} may use no schema on its search_path", role),
        fmt::format("ALTER ROLE {} SET search_path = public, or another schema that it may use", role));
  }
}

Error lacks_privilege(const std::string& role, const std::string& action, const std::string& privilege) {
  return {Fault::kOperatorAction, fmt::format("role {} may not {}", role, action),
          fmt::format("GRANT {} TO {}", privilege, role)};
}

void check_creatable(Postgres& database, const TableName& name) {
  const std::vector<std::string> facts = database.cache().ask(fmt::format(R"(
      SELECT quote_ident(current_user), quote_ident(current_database()), quote_ident(n.nspname),
             coalesce(has_schema_privilege(n.oid, 'CREATE'), has_database_privilege(current_database(), 'CREATE'))
      FROM (SELECT) one LEFT JOIN pg_namespace n ON n.nspname = coalesce(nullif({}, ''), current_schema()))",
                                                                          database.literal(name.space)))[0];
  if (facts[3] == "t") return;
  throw lacks_privilege(facts[0], "create table " + name.text(),
                        facts[2].empty() ? "CREATE ON DATABASE " + facts[1] : "CREATE ON SCHEMA " + facts[2]);
}

std::string select_target_facts(TableSpan tables) {
  std::vector<std::string> spaces;
  std::vector<std::string> names;
  for (const TableInfo* table : tables) {
    spaces.push_back(table->name.space);
    names.push_back(table->name.table);
  }
  return fmt::format(R"(
      SELECT place, quote_ident(current_user), c.oid,
             (SELECT bool_and(has_table_privilege(c.oid, p)) FROM unnest('{{SELECT,INSERT,UPDATE,DELETE}}'::text[]) p),
             row_security_active(c.oid),
             (SELECT oid::regclass FROM pg_class WHERE oid = ANY (parts) AND relkind = 'r' AND relpersistence = 'u' LIMIT 1),
             {}
      FROM unnest({}::name[], {}::name[]) WITH ORDINALITY wanted (space, name, place)
      LEFT JOIN pg_namespace n ON n.nspname = coalesce(nullif(wanted.space, ''), current_schema())
      LEFT JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = wanted.name CROSS JOIN {})",
                     foreign_keys_would_act("parts"), dialect().quote_text(array_literal(spaces)),
                     dialect().quote_text(array_literal(names)), lateral_parts("c.oid"));
}

void check_target(Postgres& database, const TableName& name) {
  CatalogCache& cache = database.cache();
  const TableInfo* const described = cache.described(name);
  const TableInfo named{.name = name};
  const std::vector<std::string> facts =
      cache.ask_all(described != nullptr ? *described : named, "privileges", select_target_facts).at(0);
  const std::string& role = facts[0];
  if (facts[2] != "t") {
    throw lacks_privilege(role, "write to table " + name.text(),
                          "SELECT, INSERT, UPDATE, DELETE ON " + database.quote_table(name));
  }
  if (facts[3] == "t") {
    throw Error(Fault::kOperatorAction,
                fmt::format("row security applies to role {} in table {}", role, name.text()),
                fmt::format("ALTER ROLE {} BYPASSRLS", role));
  }
  // Our offset would go on saying that the rows are there.
  if (const std::string& part = facts[4]; !part.empty()) {
    throw Error(Fault::kOperatorAction,
                fmt::format("{} is unlogged, so a crash of the server would empty it", part),
                fmt::format("ALTER TABLE {} SET LOGGED", part));
  }
  ForeignKeys(database.connection(), parse_number<std::uint32_t>(facts[1]).value_or(0), facts[5] == "t")
      .check_privilege(cache);
}

}  // namespace

void Postgres::check_writable(const TableName& name, bool exists) {
  check_name_length(name.space);
  check_name_length(name.table);
  check_session(*this, name);
  exists ? check_target(*this, name) : check_creatable(*this, name);
}

}  // namespace tailrace::db::postgres

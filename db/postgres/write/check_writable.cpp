// What keeps a role from writing to a table, or the table from keeping what is written.

#include <fmt/core.h>

#include "db/postgres/database.h"
#include "db/postgres/write/foreign_keys.h"

namespace tailrace::db::postgres {
namespace {

void check_session(Connection& connection, const TableName& name) {
  const Result facts = connection.run(
      "SELECT quote_ident(session_user), pg_is_in_recovery(), "
      "current_setting('transaction_read_only')::bool, "
      "current_schema() IS NULL");
  const std::string role = facts.text(0, 0);
  if (facts.flag(0, 1))
    throw Error(Fault::kOperatorAction, "the server is a standby", "connect to the primary");
  if (facts.flag(0, 2)) {
    throw Error(Fault::kOperatorAction, fmt::format("the transactions of role {} are read-only", role),
                fmt::format("ALTER ROLE {} SET default_transaction_read_only = off", role));
  }
  if (facts.flag(0, 3) && name.space.empty()) {
    throw Error(
        Fault::kOperatorAction, fmt::format("role {} may use no schema on its search_path", role),
        fmt::format("ALTER ROLE {} SET search_path = public, or another schema that it may use", role));
  }
}

void check_target(Connection& connection, const TableName& name, std::uint32_t id) {
  const Result facts = connection.run(fmt::format(R"(
      SELECT quote_ident(current_user), row_security_active({}::oid),
             (SELECT oid::regclass FROM pg_class WHERE oid = ANY ({}) AND relkind = 'r' AND relpersistence = 'u' LIMIT 1))",
                                                  id, with_partitions(id)));
  if (facts.flag(0, 1)) {
    throw Error(Fault::kOperatorAction,
                fmt::format("row security applies to role {} in table {}", facts.text(0, 0), name.text()),
                fmt::format("ALTER ROLE {} BYPASSRLS", facts.text(0, 0)));
  }
  // Our offset would go on saying that the rows are there.
  if (const std::string part = facts.text(0, 2); !part.empty()) {
    throw Error(Fault::kOperatorAction,
                fmt::format("{} is unlogged, so a crash of the server would empty it", part),
                fmt::format("ALTER TABLE {} SET LOGGED", part));
  }
  ForeignKeys(connection, id).check_privilege();
}

}  // namespace

void Postgres::check_writable(const TableName& name, bool exists) {
  check_name_length(name.space);
  check_name_length(name.table);
  check_session(connection_, name);
  const Result result = connection_.run(R"(
      SELECT quote_ident(current_user), quote_ident(current_database()), quote_ident(n.nspname),
             has_database_privilege(current_database(), 'CREATE'), has_schema_privilege(n.oid, 'CREATE'),
             (SELECT bool_and(has_table_privilege(c.oid, p)) FROM unnest('{SELECT,INSERT,UPDATE,DELETE}'::text[]) p),
             c.oid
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
  if (missing.empty()) {
    if (exists) check_target(connection_, name, result.oid(0, 6));
    return;
  }
  throw Error(Fault::kOperatorAction,
              fmt::format("role {} may not {} table {}", result.text(0, 0), exists ? "write to" : "create",
                          name.text()),
              fmt::format("GRANT {} TO {}", missing, result.text(0, 0)));
}

}  // namespace tailrace::db::postgres

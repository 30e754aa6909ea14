// Creates targets, several to a transaction.

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "db/postgres/database.h"

namespace tailrace::db::postgres {
namespace {

// A new table locks itself, its schema, its row type, its TOAST table and their indexes and constraints.
constexpr std::size_t kLocksPerTable = 8;

std::string create_table_sql(Postgres& database, const TableName& name, const Schema& schema) {
  const std::vector<std::string> types = database.types_for(schema);
  return dialect().create_table(name, schema, [&](std::size_t position) { return types[position]; });
}

std::string create_schema_sql(const std::string& space) {
  return "CREATE SCHEMA IF NOT EXISTS " + dialect().quote(space);
}

bool try_to_define(Postgres& database, const std::string& sql) {
  try {
    database.define(sql);
    return true;
  } catch (const Error& error) {
    if (error.fault() == Fault::kTransient) throw;
    return false;
  }
}

}  // namespace

void Postgres::create_table(const TableName& name, const Schema& schema) {
  const std::string sql = create_table_sql(*this, name, schema);
  // IF NOT EXISTS alone would still need the right to create schemas.
  if (!name.space.empty() &&
      connection_.run("SELECT FROM pg_namespace WHERE nspname = $1", {name.space}).rows() == 0) {
    define(create_schema_sql(name.space));
  }
  define(sql);
}

void Postgres::create_tables(std::span<const NewTable> tables) {
  const TextRows rows =
      query("SELECT nspname, current_setting('max_locks_per_transaction') FROM pg_namespace");
  std::set<std::string> spaces = {""};
  for (const auto& row : rows) spaces.insert(row[0]);
  const std::size_t most =
      std::max<std::size_t>(1, parse_number<std::size_t>(rows.at(0)[1]).value_or(0) / kLocksPerTable);
  std::vector<std::string> scripts;
  for (const NewTable& table : tables) {
    std::string& sql = scripts.emplace_back();
    if (!spaces.contains(table.name.space)) sql = create_schema_sql(table.name.space) + "; ";
    try {
      sql += create_table_sql(*this, table.name, table.schema);
    } catch (const Error& error) {
      if (error.fault() == Fault::kTransient) throw;
      scripts.pop_back();
      continue;
    }
    if (!table.null_column.empty())
      sql += "; " + nulls_index_sql(table.name, table.null_key, table.null_column);
  }
  for (std::span<const std::string> rest = scripts; !rest.empty();) {
    const std::span<const std::string> batch = rest.first(std::min(most, rest.size()));
    rest = rest.subspan(batch.size());
    if (try_to_define(*this, join({batch.begin(), batch.end()}, "; ")) || batch.size() == 1) continue;
    for (const std::string& sql : batch) try_to_define(*this, sql);
  }
}

}  // namespace tailrace::db::postgres

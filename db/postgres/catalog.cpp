// Reads PostgreSQL's catalog. None of these queries takes a lock on a user's table.

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "db/postgres/database.h"
#include "db/postgres/expression_inputs.h"
#include "db/postgres/key_index.h"
#include "db/postgres/money.h"
#include "db/postgres/type_mapping.h"
#include "db/postgres/types.h"

namespace tailrace::db::postgres {
namespace {

using TablesById = std::map<std::uint32_t, TableInfo>;

TableKind table_kind(const std::string& relkind) {
  if (relkind == "r") return TableKind::kTable;
  return relkind == "p" ? TableKind::kPartitioned : TableKind::kView;
}

// A NOT NULL promises nothing in a foreign table, or while it is NOT VALID.
void add_columns(Connection& connection, const std::string& ids, TablesById& tables) {
  const Result result = connection.run(R"(
      WITH RECURSIVE under AS (
        SELECT attrelid, attnum, atttypid AS type, atttypmod AS modifier
        FROM pg_attribute WHERE attrelid = ANY ($1::oid[]) AND attnum > 0 AND NOT attisdropped
        UNION ALL
        SELECT attrelid, attnum, t.typbasetype, t.typtypmod FROM under JOIN pg_type t ON t.oid = type AND t.typtype = 'd')
      SELECT attrelid, a.attname, format_type(a.atttypid, a.atttypmod),
             CASE WHEN t.typnamespace = 'pg_catalog'::regnamespace THEN format_type(type, modifier) ELSE 'text' END,
             NOT a.attnotnull OR attrelid IN (SELECT ftrelid FROM pg_foreign_table) OR (attrelid, attnum) IN (
               SELECT conrelid, conkey[1] FROM pg_constraint WHERE conrelid = ANY ($1::oid[]) AND contype = 'n' AND NOT convalidated),
             a.attgenerated <> '', attnum, a.atttypid, type, modifier, format_type(a.atttypid, -1), t.typtype = 'e',
             (SELECT collname FROM pg_collation WHERE oid = a.attcollation AND collname <> 'default'),
             CASE WHEN t.typcategory = 'A' AND t.typnamespace <> 'pg_catalog'::regnamespace THEN (
               WITH RECURSIVE element (id, size) AS (
                 SELECT t.typelem, -1
                 UNION ALL SELECT typbasetype, typtypmod FROM element JOIN pg_type d ON d.oid = id AND d.typtype = 'd')
               SELECT CASE WHEN e.typnamespace = 'pg_catalog'::regnamespace AND e.typcategory <> 'A'
                           THEN format_type(id, size) ELSE 'text' END
               FROM element JOIN pg_type e ON e.oid = id AND e.typtype <> 'd') END
      FROM under JOIN pg_type t ON t.oid = type AND t.typtype <> 'd' JOIN pg_attribute a USING (attrelid, attnum)
      ORDER BY attrelid, attnum)",
                                       {ids});
  MoneySpeller money(connection);
  for (int row = 0; row < result.rows(); ++row) {
    const Kind kind =
        result.flag(row, 11) ? Kind::kText : kind_of(result.oid(row, 8));  // An enum sends its label.
    Type type = make_type(kind, result.text(row, 2), money.spell(result.text(row, 3)));
    if (const std::string element = result.text(row, 13); !element.empty())
      describe_elements(type, money.spell(element));
    tables[result.oid(row, 0)].columns.push_back(
        {.name = result.text(row, 1),
         .type = std::move(type),
         .nullable = result.flag(row, 4),
         .generated = result.flag(row, 5),
         .number = result.oid(row, 6),
         .type_id = result.oid(row, 7),
         .base_id = result.oid(row, 8),
         .modifier = static_cast<std::int32_t>(result.number(row, 9)),
         .collation = result.text(row, 12),
         .cast = result.text(row, 10)});
  }
}

// An index that tells apart what its column's collation equates is no key: rows would tie in a scan.
// A deferred key counts as the primary key that it will be again.
void add_keys(Connection& connection, const std::string& ids, TablesById& tables) {
  const Result result = connection.run(R"(
      SELECT i.indrelid, k.place = 1, i.indisprimary OR stands_in, NOT i.indimmediate OR stands_in, a.attname,
             i.indisprimary, i.indisreplident, i.indexrelid, k.place
      FROM pg_index i JOIN pg_class x ON x.oid = i.indexrelid, starts_with(x.relname, $2) stands_in,
        unnest(i.indkey::int2[]) WITH ORDINALITY k (attnum, place), pg_attribute a
      WHERE i.indrelid = ANY ($1::oid[]) AND (i.indisunique OR stands_in) AND i.indisvalid AND i.indpred IS NULL
        AND i.indexprs IS NULL AND k.place <= i.indnkeyatts AND a.attrelid = i.indrelid AND a.attnum = k.attnum
        AND NOT starts_with(x.relname, $3) AND NOT EXISTS (
          SELECT FROM unnest(i.indkey::int2[], i.indcollation::oid[]) part (attnum, collated)
          JOIN pg_attribute b ON b.attrelid = i.indrelid AND b.attnum = part.attnum AND b.attcollation <> collated
          JOIN pg_collation c ON c.oid = b.attcollation AND NOT c.collisdeterministic)
      UNION ALL
      SELECT c.conrelid, k.place = 1, true, false, a.attname, false, false, c.oid, k.place
      FROM pg_constraint c, unnest(c.conkey) WITH ORDINALITY k (attnum, place), pg_attribute a
      WHERE c.conrelid = ANY ($1::oid[]) AND c.contype = 'c' AND starts_with(c.conname, $3)
        AND a.attrelid = c.conrelid AND a.attnum = k.attnum
        AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.conrelid AND indisprimary)
      ORDER BY indrelid, indisprimary DESC, 3 DESC, indisreplident DESC, indexrelid, place)",
                                       {ids, std::string(kKeyIndexPrefix), std::string(kDeferredKeyPrefix)});
  for (int row = 0; row < result.rows(); ++row) {
    std::vector<UniqueKey>& keys = tables[result.oid(row, 0)].keys;
    if (result.flag(row, 1))
      keys.push_back({.primary = result.flag(row, 2), .deferrable = result.flag(row, 3)});
    keys.back().columns.push_back(result.text(row, 4));
  }
}

// Inheriting tables count too, as they are the older way to partition. The row in pg_inherits is new each
// time that one is attached.
void add_partitions(Connection& connection, const std::string& ids, TablesById& tables) {
  const Result result = connection.run(R"(
      WITH RECURSIVE below AS (
        SELECT inhparent AS root, inhrelid AS id, xmin::text AS version FROM pg_inherits WHERE inhparent = ANY ($1::oid[])
        UNION
        SELECT root, i.inhrelid, i.xmin::text FROM below JOIN pg_inherits i ON i.inhparent = id)
      SELECT root, concat(id, '/', version) FROM below JOIN pg_class c ON c.oid = id AND c.relpersistence <> 't'
      ORDER BY 1, 2)",
                                       {ids});
  for (int row = 0; row < result.rows(); ++row)
    tables[result.oid(row, 0)].partitions.push_back(result.text(row, 1));
}

}  // namespace

// An extension fills its own tables, such as PostGIS's spatial_ref_sys, in the target too. A table without
// columns has nothing to capture until it gets one.
std::vector<ListedTable> Postgres::list_tables() {
  const Result result = connection_.run(R"(
      SELECT n.nspname, c.relname, n.nspname = current_schema(), c.relkind IN ('r', 'p') AND NOT c.relispartition
             AND c.oid NOT IN (SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass AND deptype = 'e')
             AND EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped)
      FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
      WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
      ORDER BY 1, 2)");
  std::vector<ListedTable> tables;
  tables.reserve(static_cast<std::size_t>(result.rows()));
  for (int row = 0; row < result.rows(); ++row) {
    tables.push_back({.name = {result.text(row, 0), result.text(row, 1)},
                      .in_default_space = result.flag(row, 2),
                      .ordinary = result.flag(row, 3) && !result.text(row, 1).starts_with(kOwnPrefix)});
  }
  return tables;
}

std::vector<TableInfo> Postgres::describe(const std::vector<TableName>& names) {
  std::vector<std::string> spaces;
  std::vector<std::string> bare_names;
  for (const TableName& name : names) {
    spaces.push_back(name.space);
    bare_names.push_back(name.table);
  }
  const Result result = connection_.run(R"(
      SELECT c.oid, n.nspname, c.relname, n.nspname = current_schema(), c.relkind, greatest(c.reltuples, 0)::bigint,
             c.relhassubclass
      FROM unnest($1::text[], $2::text[]) wanted (space, name)
      JOIN pg_namespace n ON n.nspname = coalesce(nullif(wanted.space, ''), current_schema())::name
      JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = wanted.name::name
      WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f'))",
                                        {array_literal(spaces), array_literal(bare_names)});
  TablesById tables;
  std::vector<std::string> ids;
  std::vector<std::string> parent_ids;
  for (int row = 0; row < result.rows(); ++row) {
    ids.push_back(result.text(row, 0));
    if (result.flag(row, 6)) parent_ids.push_back(ids.back());
    tables[result.oid(row, 0)] = {.name = {result.text(row, 1), result.text(row, 2)},
                                  .in_default_space = result.flag(row, 3),
                                  .kind = table_kind(result.text(row, 4)),
                                  .id = result.oid(row, 0),
                                  .estimated_rows = static_cast<std::uint64_t>(result.number(row, 5))};
  }
  std::vector<TableInfo> described;
  if (ids.empty()) return described;
  add_columns(connection_, array_literal(ids), tables);
  add_keys(connection_, array_literal(ids), tables);
  if (!parent_ids.empty()) add_partitions(connection_, array_literal(parent_ids), tables);
  for (auto& [id, table] : tables) described.push_back(std::move(table));
  return described;
}

TableInfo Postgres::describe_query(const std::string& sql) {
  TableInfo table{.kind = TableKind::kView, .query = sql};
  // With a parameter, the server takes only one statement.
  const Result shape = connection_.run("SELECT * FROM " + from(table) + " t LIMIT $1", {"0"});
  for (int at = 0; at < shape.columns(); ++at) {
    const std::uint32_t id = shape.column_type(at);
    const std::int32_t modifier = shape.column_modifier(at);
    const std::string name =
        connection_.run("SELECT format_type($1, $2)", {std::to_string(id), std::to_string(modifier)})
            .text(0, 0);
    table.columns.push_back({.name = shape.column_name(at),
                             .type = make_type(kind_of(id), name, MoneySpeller(connection_).spell(name)),
                             .type_id = id,
                             .base_id = id,
                             .modifier = modifier});
  }
  return table;
}

std::vector<std::string> Postgres::generation_inputs(const TableInfo& table, const ColumnInfo& column) {
  const Result read = connection_.run(fmt::format("SELECT input FROM pg_attrdef d, LATERAL ({}) i (input) "
                                                  "WHERE adrelid = $1::oid AND adnum = $2::int2",
                                                  kInputNumbers),
                                      {std::to_string(table.id), std::to_string(column.number)});
  std::vector<std::string> inputs;
  for (int row = 0; row < read.rows(); ++row) {
    const auto input = std::ranges::find(table.columns, read.oid(row, 0), &ColumnInfo::number);
    if (input != table.columns.end()) inputs.push_back(input->name);
  }
  return inputs;
}

}  // namespace tailrace::db::postgres

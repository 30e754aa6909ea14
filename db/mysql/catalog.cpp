// Reads information_schema. Some servers compare its names without regard to case, so we compare again.

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "db/dialect.h"
#include "db/mysql/alter/table_text.h"
#include "db/mysql/database.h"
#include "db/mysql/storage.h"
#include "db/mysql/type_mapping.h"
#include "db/mysql/types.h"

namespace tailrace::db::mysql {
namespace {

using TablesByName = std::map<std::string, TableInfo>;

std::int32_t number_or_none(const std::string& text) {
  return static_cast<std::int32_t>(
      std::min<std::int64_t>(parse_number<std::int64_t>(text).value_or(-1), INT32_MAX));
}

// Returns the column that ends a version, for each of MariaDB's versioned tables that shows it.
std::map<std::string, std::string> add_columns(Mysql& database, const std::string& where,
                                               TablesByName& tables) {
  std::map<std::string, std::string> row_ends;
  for (const auto& row : database.query(
           "SELECT TABLE_NAME, COLUMN_NAME, DATA_TYPE, COLUMN_TYPE, COLLATION_NAME, IS_NULLABLE = 'YES', "
           "GENERATION_EXPRESSION <> '', COALESCE(DATETIME_PRECISION, NUMERIC_PRECISION, "
           "CHARACTER_MAXIMUM_LENGTH), NUMERIC_SCALE, GENERATION_EXPRESSION = 'ROW END' "
           "FROM information_schema.COLUMNS " +
           where + " ORDER BY ORDINAL_POSITION")) {
    if (!tables.contains(row[0])) continue;
    // MariaDB adds remarks on how the column is stored.
    const std::string builtin = row[3].ends_with("*/") ? row[3].substr(0, row[3].rfind(" /*")) : row[3];
    tables[row[0]].columns.push_back(
        {.name = row[1],
         .type = parse_type(row[4].empty() ? builtin : builtin + " COLLATE " + row[4]),
         .nullable = row[5] == "1",
         .generated = row[6] == "1",
         .modifier = number_or_none(row[7]),
         .scale = number_or_none(row[8]),
         .collation = row[4],
         .cast = row[2]});
    if (row[9] == "1") row_ends[row[0]] = row[1];
  }
  return row_ends;
}

void add_keys(Mysql& database, const std::string& where, TablesByName& tables) {
  for (const auto& row :
       database.query("SELECT TABLE_NAME, INDEX_NAME = 'PRIMARY', SEQ_IN_INDEX = 1, COLUMN_NAME FROM "
                      "information_schema.STATISTICS " +
                      where + " AND NON_UNIQUE = 0 ORDER BY 2 DESC, INDEX_NAME, SEQ_IN_INDEX")) {
    if (!tables.contains(row[0])) continue;
    std::vector<UniqueKey>& keys = tables[row[0]].keys;
    if (row[2] == "1") keys.push_back({.primary = row[1] == "1"});
    keys.back().columns.push_back(row[3]);
  }
  for (auto& [name, table] : tables) {
    const auto is_expression = [&](const std::string& column) { return table.column(column) == nullptr; };
    std::erase_if(table.keys,
                  [&](const UniqueKey& key) { return std::ranges::any_of(key.columns, is_expression); });
  }
}

// A table that is dropped and made again has partitions of the same names, but starts empty. So these stand
// for partitions only while the table has a row.
std::vector<std::string> partitions_by_name(Mysql& database, const TableInfo& table) {
  try {
    if (database.is_locked(table) || database.query_first(1, "SELECT 1 FROM " + database.from(table)).empty())
      return {};
  } catch (const Error& error) {  // Our user may not read it, or it has just been dropped.
    if (error.fault() == Fault::kTransient) throw;
    return {};
  }
  std::vector<std::string> partitions;
  for (const auto& row : database.query(fmt::format(
           "SELECT DISTINCT PARTITION_NAME, PARTITION_DESCRIPTION FROM information_schema.PARTITIONS "
           "WHERE TABLE_SCHEMA = {} AND TABLE_NAME = {} AND PARTITION_DESCRIPTION IS NOT NULL ORDER BY 1",
           database.literal(table.name.space), database.literal(table.name.table)))) {
    partitions.push_back(digest(row[0] + '\0' + row[1]));
  }
  return partitions;
}

// InnoDB's ids also show a partition that was truncated, but reading them needs PROCESS.
void add_partitions(Mysql& database, const std::vector<TableInfo*>& tables) {
  if (tables.empty()) return;
  const StorageIds ids = database.grants().has("PROCESS") ? StorageIds(database) : StorageIds();
  for (TableInfo* table : tables) {
    table->partitions = ids.of_partitions(database, table->name);
    if (table->partitions.empty()) table->partitions = partitions_by_name(database, *table);
  }
}

TablesByName describe_in(Mysql& database, const std::string& space, const std::set<std::string>& names) {
  std::vector<std::string> literals;
  literals.reserve(names.size());
  for (const std::string& name : names) literals.push_back(database.literal(name));
  const std::string where =
      fmt::format("WHERE TABLE_SCHEMA = {} AND TABLE_NAME {} ({})", database.literal(space),
                  names.size() == 1 ? "=" : "IN", join(literals));
  TablesByName tables;
  std::vector<TableInfo*> partitioned;
  for (const auto& row :
       database.query("SELECT TABLE_NAME, TABLE_TYPE, TABLE_ROWS, CREATE_OPTIONS LIKE '%partitioned%' "
                      "FROM information_schema.TABLES " +
                      where)) {
    if (!names.contains(row[0])) continue;
    tables[row[0]] = {.name = {space, row[0]},
                      .in_default_space = space == database.default_space(),
                      .kind = row[1] == "VIEW" ? TableKind::kView : TableKind::kTable,
                      .estimated_rows = parse_number<std::uint64_t>(row[2]).value_or(0)};
    if (row[3] == "1") partitioned.push_back(&tables[row[0]]);
  }
  if (tables.empty()) return tables;
  add_partitions(database, partitioned);
  const std::map<std::string, std::string> row_ends = add_columns(database, where, tables);
  add_keys(database, where, tables);
  // The server adds that column to each key. Present rows all have one value in it, but a trigger sees
  // another.
  for (const auto& [name, column] : row_ends) {
    for (UniqueKey& key : tables[name].keys) std::erase(key.columns, column);
  }
  return tables;
}

}  // namespace

std::vector<ListedTable> Mysql::list_tables() {
  std::vector<ListedTable> tables;
  for (const auto& row : query("SELECT TABLE_SCHEMA, TABLE_NAME, TABLE_TYPE NOT IN ('VIEW', 'SEQUENCE') FROM "
                               "information_schema.TABLES "
                               "WHERE TABLE_SCHEMA NOT IN ('information_schema', 'mysql', "
                               "'performance_schema', 'sys') ORDER BY 1, 2")) {
    tables.push_back({.name = {row[0], row[1]},
                      .in_default_space = row[0] == default_space_,
                      .ordinary = row[2] == "1" && !row[1].starts_with(kOwnPrefix)});
  }
  return tables;
}

std::vector<TableInfo> Mysql::describe(const std::vector<TableName>& names) {
  std::map<std::string, std::set<std::string>> by_space;
  for (const TableName& name : names) by_space[resolve(name).space].insert(resolve(name).table);
  std::vector<TableInfo> described;
  for (const auto& [space, tables] : by_space) {
    for (auto& [name, table] : describe_in(*this, space, tables)) {
      if (!table.columns.empty() || table.kind == TableKind::kView) described.push_back(std::move(table));
    }
  }
  return described;
}

TableInfo Mysql::describe_query(const std::string& sql) {
  TableInfo table{.kind = TableKind::kView, .query = sql};
  const auto shape = [&] { return connection_.describe("SELECT * FROM " + from(table) + " t LIMIT 0"); };
  for (const auto& row : shape())
    table.columns.push_back({.name = row[0], .type = parse_type(row[2]), .cast = row[1]});
  if (!may_be_ordered(sql)) return table;
  // Without a LIMIT, MariaDB ignores the order of a subquery.
  try {
    table.query += fmt::format("\nLIMIT {}", INT64_MAX);
    shape();
  } catch (const Error& error) {  // It has one.
    if (error.fault() == Fault::kTransient) throw;
    table.query = sql;
  }
  return table;
}

// An ENUM without a default takes its first label.
std::vector<std::string> Mysql::required_columns(const TableInfo& table) {
  const auto select = [&](const TableInfo& each) {
    return fmt::format(R"(
        SELECT COLUMN_NAME FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = {0} AND TABLE_NAME = {1}
          AND IS_NULLABLE = 'NO' AND COLUMN_DEFAULT IS NULL AND DATA_TYPE <> 'enum'
          AND EXTRA NOT LIKE '%auto_increment%' AND COALESCE(GENERATION_EXPRESSION, '') = ''
          AND NOT EXISTS (SELECT 1 FROM information_schema.TRIGGERS WHERE EVENT_OBJECT_SCHEMA = {0}
            AND EVENT_OBJECT_TABLE = {1} AND EVENT_MANIPULATION = 'INSERT' AND ACTION_TIMING = 'BEFORE')
        ORDER BY ORDINAL_POSITION)",
                       literal(each.name.space), literal(each.name.table));
  };
  std::vector<std::string> names;
  for (const auto& row : cache().ask_each(table, "required columns", select)) names.push_back(row[0]);
  return names;
}

std::vector<std::string> Mysql::generation_inputs(const TableInfo& table, const ColumnInfo& column) {
  const TableText text(*this, table);
  std::vector<std::string> inputs = table.column_names();
  std::erase_if(inputs, [&](const std::string& name) { return !text.is_computed_from(column, {name}); });
  return inputs;
}

}  // namespace tailrace::db::mysql

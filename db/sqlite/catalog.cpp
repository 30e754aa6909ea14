// Reads SQLite's catalog.

#include <fmt/core.h>
#include <sqlite3.h>

#include <algorithm>

#include "base/text.h"
#include "db/sqlite/database.h"
#include "db/sqlite/table_sql.h"
#include "db/sqlite/unsigned.h"

namespace tailrace::db::sqlite {
namespace {

bool mentions(std::string_view declared, std::initializer_list<std::string_view> words) {
  const std::string lower = lower_case(declared);
  return std::ranges::any_of(words,
                             [&](std::string_view word) { return lower.find(word) != std::string::npos; });
}

// What the column is meant to hold. Dates stay Kind::kOther: SQLite lets them have any spelling.
Kind kind_of(std::string_view declared) {
  switch (affinity_of(declared)) {
    case Affinity::kInteger:
      return Kind::kInt;
    case Affinity::kText:
      return Kind::kText;
    case Affinity::kReal:
      return Kind::kFloat64;
    case Affinity::kNone:
      return declared.empty() || declared == kUnsignedType ? Kind::kOther : Kind::kBytes;
    case Affinity::kNumeric:
      break;
  }
  if (mentions(declared, {"bool"})) return Kind::kBool;
  return mentions(declared, {"num", "dec", "money"}) ? Kind::kDecimal : Kind::kOther;
}

std::string collation_of(const Sqlite& database, const std::string& table, const std::string& column) {
  const char* collation = "";
  database.check(sqlite3_table_column_metadata(database.handle(), "main", table.c_str(), column.c_str(),
                                               nullptr, &collation, nullptr, nullptr, nullptr));
  return lower_case(collation);
}

void add_keys(Sqlite& database, TableInfo& table) {
  for (const auto& index :
       database.query(fmt::format("SELECT name, origin = 'pk' FROM pragma_index_list({}) WHERE \"unique\" "
                                  "AND NOT partial ORDER BY 2 DESC, seq DESC",
                                  database.literal(table.name.table)))) {
    UniqueKey key{.primary = index[1] == "1"};
    bool usable = true;
    for (const auto& part :
         database.query(fmt::format("SELECT name, coll FROM pragma_index_xinfo({}) WHERE key ORDER BY seqno",
                                    database.literal(index[0])))) {
      // An expression has no name. Under another collation than the column's, keys could tie in a scan.
      usable = usable && !part[0].empty() &&
               lower_case(part[1]) == collation_of(database, table.name.table, part[0]);
      key.columns.push_back(part[0]);
    }
    if (usable) table.keys.push_back(std::move(key));
  }
}

TableInfo describe_table(Sqlite& database, const std::string& name, bool is_table) {
  TableInfo table{.name = {.table = name}, .kind = is_table ? TableKind::kTable : TableKind::kView};
  const std::string literal = database.literal(name);
  // An INTEGER PRIMARY KEY is the row id: it has no index of its own and is never NULL.
  const bool key_has_index =
      !database.query(fmt::format("SELECT 1 FROM pragma_index_list({}) WHERE origin = 'pk'", literal))
           .empty();
  for (const auto& row : database.query(fmt::format("SELECT name, type, \"notnull\", pk, hidden FROM "
                                                    "pragma_table_xinfo({}) WHERE hidden <> 1 ORDER BY cid",
                                                    literal))) {
    const bool is_row_id = row[3] != "0" && !key_has_index;
    table.columns.push_back({.name = row[0],
                             .type = {.kind = kind_of(row[1]), .declared = row[1]},
                             .nullable = row[2] == "0" && !is_row_id,
                             .generated = row[4] != "0"});
    if (is_row_id && is_table) table.keys.push_back({.columns = {row[0]}, .primary = true});
  }
  if (is_table) add_keys(database, table);
  return table;
}

}  // namespace

Affinity affinity_of(std::string_view declared) {
  if (mentions(declared, {"int"})) return Affinity::kInteger;
  if (mentions(declared, {"char", "clob", "text"})) return Affinity::kText;
  if (declared.empty() || mentions(declared, {"blob"})) return Affinity::kNone;
  return mentions(declared, {"real", "floa", "doub"}) ? Affinity::kReal : Affinity::kNumeric;
}

std::vector<ListedTable> Sqlite::list_tables() {
  check_not_moved();
  std::vector<ListedTable> tables;
  for (const auto& row :
       query("SELECT name, type FROM pragma_table_list WHERE schema = 'main' ORDER BY name")) {
    if (row[0].starts_with("sqlite_")) continue;
    tables.push_back(
        {.name = {.table = row[0]}, .ordinary = row[1] == "table" && !row[0].starts_with(kOwnPrefix)});
  }
  return tables;
}

std::vector<TableInfo> Sqlite::describe(const std::vector<TableName>& names) {
  query("SELECT 1 FROM sqlite_master LIMIT 1");  // Pragmas alone may answer from an outdated schema.
  std::vector<TableInfo> tables;
  for (const TableName& name : names) {
    for (const auto& row : query(fmt::format(
             "SELECT name, type FROM pragma_table_list({}) WHERE schema = 'main'", literal(name.table)))) {
      tables.push_back(describe_table(*this, row[0], row[1] == "table"));
    }
  }
  return tables;
}

TableInfo Sqlite::describe_query(const std::string& sql) {
  TableInfo table{.kind = TableKind::kView, .query = sql};
  const Statement statement(*this, "SELECT * FROM " + from(table));
  for (int at = 0; at < statement.columns(); ++at) {
    const std::string declared = statement.declared_type(at);
    table.columns.push_back({.name = statement.name(at), .type = {kind_of(declared), declared}});
  }
  return table;
}

std::vector<std::string> Sqlite::generation_inputs(const TableInfo& table, const ColumnInfo& column) {
  const TableSql sql(
      query("SELECT sql FROM sqlite_master WHERE type = 'table' AND name = " + literal(table.name.table))
          .at(0)[0]);
  const std::set<std::string> names =
      sql.names_in_expression(static_cast<std::size_t>(table.column(column.name) - table.columns.data()));
  std::vector<std::string> inputs = table.column_names();
  std::erase_if(inputs, [&](const std::string& name) { return !names.contains(lower_case(name)); });
  return inputs;
}

}  // namespace tailrace::db::sqlite

// Creates and alters targets.

#include <fmt/core.h>

#include <algorithm>

#include "db/sqlite/database.h"
#include "db/sqlite/table_sql.h"
#include "db/sqlite/unsigned.h"
#include "model/text.h"

namespace tailrace::db::sqlite {
namespace {

std::string column_type(const Type& type, bool same_engine) {
  if (same_engine && !type.is_computed) {
    if (lower_case(type.declared) == "any") return "";  // Outside a STRICT table, ANY would convert text.
    const bool is_plain =
        std::ranges::all_of(type.declared, [](unsigned char each) { return std::isalpha(each) != 0; });
    return is_plain ? type.declared : enclose(type.declared, '"');
  }
  if (type.kind == Kind::kBool || type.kind == Kind::kInt) return "INTEGER";
  if (type.kind == Kind::kUnsigned) return std::string(kUnsignedType);
  if (type.kind == Kind::kFloat32 || type.kind == Kind::kFloat64) return "REAL";
  // Decimals too are text: a NUMERIC column would round them to 15 digits.
  return type.kind == Kind::kBytes ? "BLOB" : "TEXT";
}

// A STRICT table knows only a few names.
std::string strict_type(const std::string& type) {
  if (lower_case(type) == "blob") return type;
  const Affinity affinity = affinity_of(type);
  if (affinity == Affinity::kInteger) return "INTEGER";
  if (affinity == Affinity::kReal) return "REAL";
  return affinity == Affinity::kText ? "TEXT" : "ANY";
}

// ALTER TABLE cannot change a type, a constraint or the key. So the rows move into a new table that takes the
// old one's name, indexes and triggers.
void rebuild(Sqlite& database, const TableInfo& table, const TableSql& sql) {
  const std::string name = database.quote(table.name.table);
  const std::string draft = std::string(kOwnPrefix) + "draft";
  const TextRows attached =
      database.query("SELECT sql FROM sqlite_master WHERE type <> 'table' AND sql NOT NULL AND tbl_name = " +
                     database.literal(table.name.table) + " COLLATE NOCASE");
  std::vector<std::string> stored;
  for (const ColumnInfo& column : table.columns) {
    if (!column.generated) stored.push_back(column.name);
  }
  // Without the pragma, the rename fails on a view of the table.
  database.execute(fmt::format(
      "CREATE TABLE {0} {1}; INSERT INTO {0} ({2}) SELECT {2} FROM {3}; DROP TABLE {3}; "
      "PRAGMA legacy_alter_table = ON; ALTER TABLE {0} RENAME TO {3}; PRAGMA legacy_alter_table = OFF",
      draft, sql.text(), database.quote_all(stored), name));
  for (const auto& row : attached) database.execute(row[0]);
}

}  // namespace

std::vector<std::string> Sqlite::types_for(const Schema& schema) {
  std::vector<std::string> types;
  types.reserve(schema.columns.size());
  for (const Column& column : schema.columns)
    types.push_back(column_type(column.type, schema.engine == kEngine));
  return types;
}

void Sqlite::create_table(const TableName& name, const Schema& schema) {
  define(create_table_sql(name, schema, [&](std::size_t position) {
    return column_type(schema.columns[position].type, schema.engine == kEngine);
  }));
}

void Sqlite::alter_table(const TableInfo& table, const Schema& schema, const Alteration& change) {
  const auto type_of = [&](const std::string& name) {
    const std::string type =
        column_type(std::ranges::find(schema.columns, name, &Column::name)->type, schema.engine == kEngine);
    return is_strict(table.name) ? strict_type(type) : type;
  };
  Transaction transaction(*this);
  execute(rename_columns_sql(table.name, change));
  for (const std::string& name : change.added)
    execute(fmt::format("ALTER TABLE {} ADD {} {}", quote_table(table.name), quote(name), type_of(name)));

  const TableInfo now = find_table(table.name).value_or(table);
  const TableSql before(query("SELECT sql FROM sqlite_master WHERE type = 'table' AND name = " +
                              literal(now.name.table) + " COLLATE NOCASE")
                            .at(0)[0]);
  TableSql sql = before;
  for (std::size_t at = 0; at < now.columns.size(); ++at) {
    const ColumnInfo& column = now.columns[at];
    if (std::ranges::count(change.relaxed, column.name) > 0) sql.allow_null(at);
    // Only a column that turns text into numbers can be too narrow.
    const std::string wider = std::ranges::count(change.widened, column.name) > 0 ? type_of(column.name) : "";
    if ((affinity_of(wider) == Affinity::kText || wider == kUnsignedType) &&
        affinity_of(column.type.declared) != Affinity::kText &&
        affinity_of(column.type.declared) != Affinity::kNone)
      sql.set_type(at, wider == kUnsignedType ? wider : "TEXT");
    if (change.has_new_key && std::ranges::count(schema.key_names(), column.name) > 0) sql.forbid_null(at);
  }
  if (change.has_new_key) sql.set_key(quote_all(schema.key_names()));
  if (sql.text() != before.text()) rebuild(*this, now, sql);
  transaction.commit();
}

}  // namespace tailrace::db::sqlite

#include "db/sqlite/conflicts.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "db/sqlite/index_sql.h"

namespace tailrace::db::sqlite {
namespace {

// SQL for the values that the row NEW will have once it is stored. A trigger that names a column keeps it
// from being dropped, so this names as few as it can.
class NewRow {
 public:
  NewRow(Sqlite& database, const TableInfo& table) : database_(database), table_(table) {
    std::vector<std::string> stored;
    for (const auto& row : database.query(
             fmt::format("SELECT name, iif(\"notnull\", dflt_value, NULL) FROM pragma_table_info({})",
                         database.literal(table.name.table)))) {
      stored.push_back("NEW." + database.quote(row[0]));
      // REPLACE puts the default in place of a NULL that is not allowed. A bare word there is text.
      const bool is_word =
          std::ranges::all_of(row[1], [](unsigned char each) { return std::isalpha(each) != 0; });
      const std::string lower = lower_case(row[1]);
      const std::string fallback =
          is_word && lower != "true" && lower != "false" ? database.literal(row[1]) : row[1];
      values_[row[0]] =
          row[1].empty() ? stored.back() : fmt::format("coalesce({}, {}\n)", stored.back(), fallback);
    }
    // Before an update, a generated value is computed only from the columns that the trigger mentions.
    for (const ColumnInfo& column : table.columns) {
      if (!column.generated) continue;
      values_[column.name] =
          fmt::format("(SELECT NEW.{} FROM (SELECT {}))", database.quote(column.name), join(stored));
    }
  }

  [[nodiscard]] const std::string& value(const std::string& column) const { return values_.at(column); }

  // The expression's columns are offered to it under their own names.
  [[nodiscard]] std::string evaluate(const std::string& expression) const {
    std::string offered = "NULL";
    for (const ColumnInfo& column : table_.columns) {
      if (lower_case(expression).find(lower_case(column.name)) == std::string::npos) continue;
      offered += fmt::format(", {} AS {}", value(column.name), database_.quote(column.name));
    }
    return fmt::format("(SELECT {} FROM (SELECT {}) AS {})", expression, offered,
                       database_.quote(table_.name.table));
  }

 private:
  const Sqlite& database_;
  const TableInfo& table_;
  std::map<std::string, std::string> values_;
};

std::string index_conflict(Sqlite& database, const NewRow& row, const std::string& index,
                           const IndexSql& sql) {
  std::vector<std::string> terms;
  for (const auto& part :
       database.query(fmt::format("SELECT name, coll FROM pragma_index_xinfo({}) WHERE key ORDER BY seqno",
                                  database.literal(index)))) {
    const std::string collation = database.quote(part[1]);
    if (!part[0].empty()) {
      terms.push_back(
          fmt::format("{} = {} COLLATE {}", database.quote(part[0]), row.value(part[0]), collation));
      continue;
    }
    // The expression of a partial index may fail on a row that its condition leaves out.
    const std::string& expression = sql.terms.at(terms.size());
    const std::string guarded = sql.condition.empty()
                                    ? expression
                                    : fmt::format("CASE WHEN {} THEN {} END", sql.condition, expression);
    terms.push_back(fmt::format("({}) = {} COLLATE {}", expression, row.evaluate(guarded), collation));
  }
  if (!sql.condition.empty()) terms.insert(terms.begin(), "(" + sql.condition + ")");
  return join(terms, " AND ");
}

// A column hides the row id under its own name. Empty if no name is left for it.
std::string row_id_name(const TableInfo& table) {
  for (const char* const name : {"_rowid_", "rowid", "oid"}) {
    if (std::ranges::none_of(table.columns,
                             [&](const ColumnInfo& each) { return lower_case(each.name) == name; }))
      return name;
  }
  return {};
}

}  // namespace

std::vector<std::string> replace_conflicts(Sqlite& database, const TableInfo& table, const Schema& schema,
                                           const SqlByName& indexes) {
  const std::string name = database.literal(table.name.table);
  const NewRow row(database, table);
  std::vector<std::string> conditions;
  bool key_has_index = false;
  for (const auto& index : database.query(fmt::format(
           "SELECT name, origin FROM pragma_index_list({}) WHERE \"unique\" ORDER BY name", name))) {
    key_has_index = key_has_index || index[1] == "pk";
    const auto sql = indexes.find(index[0]);
    // Only CREATE INDEX has a text, and the key of a table WITHOUT ROWID is not listed at all.
    const bool has_sql = index[1] == "c";
    if (has_sql && sql == indexes.end())
      throw Error(Fault::kTransient, "the table has got a unique index just now");
    conditions.push_back(
        index_conflict(database, row, index[0], has_sql ? split_index_sql(sql->second) : IndexSql()));
  }
  const bool key_is_row_id = !key_has_index && !table.keys.empty() && table.keys[0].primary &&
                             table.keys[0].columns == schema.key_names();
  // A migration may have renamed the table just now. Creating the trigger then fails, and says so.
  const bool has_row_id =
      !database.query(fmt::format("SELECT 1 FROM pragma_table_list({}) WHERE NOT wr", name)).empty();
  if (const std::string row_id = row_id_name(table); has_row_id && !key_is_row_id && !row_id.empty())
    conditions.push_back(fmt::format("{0} = NEW.{0}", row_id));
  return conditions;
}

}  // namespace tailrace::db::sqlite

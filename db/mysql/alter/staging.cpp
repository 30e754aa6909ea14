#include "db/mysql/alter/staging.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace tailrace::db::mysql {
namespace {

bool is_quantity(const ColumnInfo& column) {
  const Kind kind = column.type.kind;
  return (kind >= Kind::kBool && kind <= Kind::kFloat64) || kind == Kind::kDecimal;
}

bool is_moment(const ColumnInfo& column) {
  const Kind kind = column.type.kind;
  return kind == Kind::kDate || kind == Kind::kTimestamp || kind == Kind::kTimestampTz;
}

// SQL that is true if the staged value is the old one. The server's own comparison takes 'abc' for 0.
std::string is_unchanged(Mysql& database, const ColumnInfo& old, const ColumnInfo& staged) {
  const std::string before = database.quote(old.name);
  const std::string after = database.quote(staged.name);
  if ((is_quantity(old) && is_quantity(staged)) || (is_moment(old) && is_moment(staged)))
    return fmt::format("{} = {}", before, after);
  if (staged.type.kind == Kind::kJson) return "TRUE";
  const auto bytes = [&](const ColumnInfo& column) {
    const std::string name = database.quote(column.name);
    return database.dialect().as_text(
        column.collation.empty() ? name : fmt::format("CONVERT({} USING utf8mb4)", name));
  };
  std::string is_spelt_alike = fmt::format("{} = {}", bytes(old), bytes(staged));
  if (old.collation.empty() || !(is_quantity(staged) || is_moment(staged))) return is_spelt_alike;
  return fmt::format("IF({0} REGEXP {1}, CAST({0} AS {2}) = {3}, {4})", before,
                     is_quantity(staged) ? "'^-?[0-9]{1,35}([.][0-9]{1,30})?$'"
                                         : "'^[0-9]{4}-[0-9]{2}-[0-9]{2}( [0-9:.]{8,15})?$'",
                     is_quantity(staged) ? "decimal(65, 30)" : "datetime(6)", after, is_spelt_alike);
}

}  // namespace

std::string staged_name(const std::string& name) { return std::string(kStagingPrefix) + digest(name, 16); }

bool stage(Mysql& database, const TableInfo& table, const Alteration& change,
           const Replacement& replacement) {
  const ColumnInfo& old = *std::ranges::find(
      table.columns, replacement.name, [&](const ColumnInfo& each) { return change.new_name(each.name); });
  const std::string name = staged_name(replacement.name);
  const std::string target = database.quote_table(table.name);
  const std::string quoted = database.quote(old.name);
  std::string added = fmt::format("ADD {} {} NULL", name, replacement.type);
  if (!replacement.copy.empty())
    added += fmt::format(", ADD {} {} NULL", staged_name(replacement.copy), old.type.declared);
  run_alter(database, table.name, added);
  const ColumnInfo staged = *database.find_table(table.name).value_or(table).column(name);
  const std::string kept = keeping_times(database, table, {});
  const auto update = [&](std::string_view how, const std::string& column, const std::string& value,
                          const std::string& rows) {
    database.execute(
        fmt::format("UPDATE {} {} SET {} = {}{} WHERE {}", how, target, column, value, kept, rows));
  };
  if (!replacement.copy.empty()) update("", staged_name(replacement.copy), quoted, replacement.copied_rows);
  try {
    std::string rows = replacement.converted_rows;
    if (staged.type.kind == Kind::kJson) rows += fmt::format(" AND JSON_VALID({})", quoted);
    update("IGNORE", name, quoted, rows);
  } catch (const Error& error) {  // IGNORE does not cover every pair of types. Then no value converts.
    if (error.fault() != Fault::kRejected) throw;
  }
  update("IGNORE", name, "NULL", fmt::format("NOT coalesce({}, FALSE)", is_unchanged(database, old, staged)));
  if (!replacement.twin.empty()) {
    const std::string twin = database.quote(change.move_of(replacement.twin)->from);
    update("", name, twin,
           fmt::format("{} IS NOT NULL{}", twin, replacement.prefers_old ? " AND " + name + " IS NULL" : ""));
  }
  return !database
              .query(fmt::format("SELECT 1 FROM {} WHERE {} IS NULL AND {} IS NOT NULL LIMIT 1", target, name,
                                 quoted))
              .empty();
}

void drop_staged(Mysql& database, const TableName& table) {
  std::vector<std::string> clauses;
  for (const std::string& name : database.find_table(table).value_or(TableInfo()).column_names()) {
    if (name.starts_with(kStagingPrefix)) clauses.push_back("DROP " + database.quote(name));
  }
  if (!clauses.empty()) run_alter(database, table, join(clauses));
}

void run_alter(Mysql& database, const TableName& table, const std::string& clauses) {
  database.grants().demand({"ALTER"}, table, "alter table " + table.text());
  database.execute_impatiently(fmt::format("ALTER TABLE {} {}", database.quote_table(table), clauses),
                               std::chrono::seconds(2));
}

}  // namespace tailrace::db::mysql

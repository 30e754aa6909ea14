#include "db/database.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "db/mysql/database.h"
#include "db/postgres/database.h"
#include "db/sqlite/database.h"
#include "model/widening.h"

namespace tailrace::db {

std::vector<Engine>& engines() {
  static std::vector<Engine> all = {postgres::engine(), mysql::engine(), sqlite::engine()};
  return all;
}

std::vector<std::string_view> engine_names() {
  std::vector<std::string_view> names;
  for (const Engine& engine : engines()) names.push_back(engine.spec.name);
  return names;
}

const Engine& engine_of(const config::Endpoint& endpoint) {
  const auto found =
      std::ranges::find(engines(), endpoint.engine, [](const Engine& each) { return each.spec.name; });
  if (found == engines().end())
    throw Error(Fault::kConfig, "this needs a database, and it is none",
                "use the command where the tables are captured, or narrow it with --source");
  return *found;
}

bool enforces_types(std::string_view engine) {
  return std::ranges::all_of(
      engines(), [&](const Engine& each) { return each.enforces_types || each.spec.name != engine; });
}

std::unique_ptr<Database> connect(const config::Endpoint& endpoint, Purpose purpose,
                                  const std::stop_token& stop) {
  return engine_of(endpoint).connect(endpoint, purpose, stop);
}

std::string TableReader::page_clauses(const Page& page, const std::string& past, std::string_view order) {
  std::vector<std::string> conditions;
  if (!page.after.empty()) conditions.push_back(fmt::format("({})", past));
  if (!page.filter.empty()) conditions.push_back(fmt::format("({})", page.filter));
  return fmt::format("{}{} ORDER BY {} LIMIT {}", conditions.empty() ? "" : "WHERE ",
                     join(conditions, " AND "), order, page.limit);
}

std::string Database::quote(std::string_view name) const { return enclose(name, '"'); }

std::string Database::literal(std::string_view text) const { return enclose(text, '\''); }

std::string Database::quote_table(const TableName& name) const {
  return name.space.empty() ? quote(name.table) : quote(name.space) + "." + quote(name.table);
}

std::string Database::quote_all(const std::vector<std::string>& names, std::string_view prefix) const {
  std::vector<std::string> quoted;
  quoted.reserve(names.size());
  for (const std::string& name : names) quoted.push_back(std::string(prefix) + quote(name));
  return join(quoted);
}

std::string Database::as_text(const std::string& expression) const {
  return fmt::format("CAST({} AS text)", expression);
}

// The query may end with a comment.
std::string Database::from(const TableInfo& table) const {
  return table.query.empty() ? quote_table(table.name) : "(" + table.query + "\n)";
}

TableInfo Database::describe_query(const std::string& /*sql*/) {
  throw Error(Fault::kConfig, "this kind of database cannot be queried", "name a table instead");
}

std::optional<TableInfo> Database::find_table(const TableName& name) {
  std::vector<TableInfo> found = describe({name});
  if (found.empty()) return std::nullopt;
  return std::move(found.front());
}

void Database::move_dependents(const TableInfo& table, const std::string& from, const std::string& to) {
  Alteration change;
  change.move(from, to, false);
  const std::vector<std::string> updates = view_updates(table, change);
  alter_table(table, {}, change);
  for (const std::string& sql : updates) execute(sql);
}

std::string Database::create_table_sql(const TableName& name, const Schema& schema,
                                       const std::function<std::string(std::size_t)>& type_name) const {
  std::vector<std::string> parts;
  parts.reserve(schema.columns.size() + 1);
  for (std::size_t at = 0; at < schema.columns.size(); ++at) {
    parts.push_back(fmt::format("{} {}{}", quote(schema.columns[at].name), type_name(at),
                                schema.is_key(at) ? " NOT NULL" : ""));
  }
  if (!schema.key.empty()) parts.push_back(fmt::format("PRIMARY KEY ({})", quote_all(schema.key_names())));
  return fmt::format("CREATE TABLE IF NOT EXISTS {} ({})", quote_table(name), join(parts));
}

std::string Database::rename_columns_sql(const TableName& table, const Alteration& change) const {
  std::string away;
  std::string back;
  for (const auto& [from, to] : change.renamed) {
    const std::string free = quote(std::string(kOwnPrefix) + digest(from, 16));
    away += fmt::format("ALTER TABLE {} RENAME COLUMN {} TO {};", quote_table(table), quote(from), free);
    back += fmt::format("ALTER TABLE {} RENAME COLUMN {} TO {};", quote_table(table), free, quote(to));
  }
  return away + back;
}

bool should_widen(const Type& present, const Type& wanted) {
  const bool collates_alike = present.collation.empty() || wanted.collation == present.collation;
  return holds_all_of(wanted, present) && (!holds_all_of(present, wanted) || !collates_alike);
}

Transaction::~Transaction() {
  try {
    database_.rollback();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a lost connection rolls back by itself.
  }
}

Error cannot_follow(std::string_view object, std::string_view reason, std::string_view drop_sql,
                    std::string_view create_sql) {
  // A message has one line, and servers indent definitions over several.
  std::vector<std::string> lines;
  for (const std::string_view line : split(create_sql, '\n')) lines.emplace_back(trimmed(line));
  return {Fault::kOperatorAction, fmt::format("{} cannot follow the change: {}", object, reason),
          fmt::format("run `{}`, and the table goes on. Then make it again to fit the new columns: {}",
                      drop_sql, join(lines, " "))};
}

Error inexact_conversion(const Replacement& replacement) {
  return {Fault::kRejected,
          fmt::format(R"(column "{}" has values that {} cannot hold)", replacement.name, replacement.type),
          "give the column a type that holds both the old values and the new ones"};
}

Error changed_column(std::string_view name) {
  return {Fault::kOperatorAction, fmt::format("column \"{}\" was changed while it was being read", name),
          "run again: the table is then read in its new shape"};
}

Error unfit_value(const ColumnInfo& column, std::string_view reason) {
  return {Fault::kRejected,
          fmt::format("column \"{}\" ({}) cannot hold {}", column.name, column.type.declared, reason),
          "change the column in the target so that it can; loading then goes on, and nothing was skipped"};
}

}  // namespace tailrace::db

#include "sinks/sql/target_rows.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "sinks/sql/version_writer.h"

namespace tailrace::sinks {
namespace {

std::string own_rows(const db::Database& database, const db::TableInfo& table, const TargetSpec& spec,
                     bool only_current) {
  const std::string ours = shard_condition(database, table, *spec.schema);
  const std::string_view end = only_current ? end_column(spec.load) : "";
  return (ours.empty() ? "1 = 1" : ours) + (end.empty() ? "" : fmt::format(" AND {} IS NULL", end));
}

bool has_row_where(db::Database& database, const db::TableInfo& table, const std::string& condition) {
  return !database.query_first(1, fmt::format("SELECT 1 FROM {} WHERE {}", database.from(table), condition))
              .empty();
}

// The shards use one copy together, as they drop the column one after the other.
std::string column_for_copy(db::Database& database, const std::string& engine, const db::TableInfo& table,
                            const TargetSpec& spec, const db::ColumnInfo& column) {
  for (int number = 1;; ++number) {
    std::string name = copy_name(column.name, number);
    const db::ColumnInfo* const found = table.column(name);
    if (found == nullptr) {
      Schema layout = table.schema_of(table.column_names());
      layout.engine = engine;
      layout.key.clear();
      layout.columns.push_back({.name = name, .type = column.type});
      database.ddl().alter_table(table, layout, {.added = {name}});
      return name;
    }
    const std::string is_taken =
        fmt::format("{} AND {} IS NOT NULL", own_rows(database, table, spec, false), database.quote(name));
    if (found->type == column.type && !has_row_where(database, table, is_taken)) return name;
  }
}

// A shard's past rows follow a renamed column. Under the old name they could pass for those of a later
// column, and hiding would miss them. Nothing if the column was not renamed, or the types do not allow it.
std::optional<std::string> move_past_values(db::Database& database, const db::TableInfo& table,
                                            const TargetSpec& spec, const db::ColumnInfo& column,
                                            std::uint32_t id) {
  const Column* const renamed = spec.schema->column(id);
  const db::ColumnInfo* const to = renamed == nullptr ? nullptr : table.column(renamed->name);
  if (spec.load == Load::kUpsert || to == nullptr || to->generated || to->type != column.type)
    return std::nullopt;
  return fmt::format("UPDATE {0} SET {1} = {2}, {2} = NULL WHERE {3} AND {1} IS NULL AND {2} IS NOT NULL",
                     database.quote_table(table.name), database.quote(to->name), database.quote(column.name),
                     own_rows(database, table, spec, false));
}

}  // namespace

std::string select_count(const db::Database& database, const db::TableInfo& table, const TargetSpec& spec,
                         const RowCount& query) {
  std::string condition = own_rows(database, table, spec, query.only_current);
  if (query.last_seq) condition += fmt::format(" AND {} <= {}", kSeq, *query.last_seq);
  return fmt::format(
      "SELECT count(*) FROM ({}) counted",
      database.dialect().limited(
          fmt::format("SELECT 1 AS one FROM {} WHERE {}", database.from(table), condition), query.limit));
}

std::uint64_t count_target_rows(db::Database& database, const db::TableInfo& table, const TargetSpec& spec,
                                const RowCount& query) {
  return parse_number<std::uint64_t>(database.query(select_count(database, table, spec, query))[0][0])
      .value_or(0);
}

std::vector<std::string> prepare_vacating(db::Database& database, const std::string& engine,
                                          const TargetSpec& spec, const std::vector<VacatedColumn>& columns,
                                          Shape& shape) {
  database.cache().forget(spec.target);
  std::vector<std::string> statements;
  for (const VacatedColumn& vacated : columns) {
    const std::optional<db::TableInfo> table = database.find_table(spec.target);
    const db::ColumnInfo* const column = table ? table->column(vacated.name) : nullptr;
    if (!table || column == nullptr || column->generated || !column->nullable) continue;
    if (std::optional<std::string> move = move_past_values(database, *table, spec, *column, vacated.id))
      statements.push_back(std::move(*move));
    if (spec.load >= Load::kHistory) continue;
    const std::string name = database.quote(column->name);
    const std::string rows =
        fmt::format("{} AND {} IS NOT NULL", own_rows(database, *table, spec, true), name);
    if (!has_row_where(database, *table, rows)) continue;
    std::string copy;
    if (vacated.keeps_copy) {
      const std::string aside = column_for_copy(database, engine, *table, spec, *column);
      std::erase_if(shape.places, [&](const Shape::Place& place) { return place.name == aside; });
      shape.places.push_back({.id = vacated.id, .name = aside, .is_dropped = true});
      copy = fmt::format("{} = {}, ", database.quote(aside), name);
    }
    statements.push_back(fmt::format("UPDATE {} SET {}{} = NULL WHERE {}", database.quote_table(table->name),
                                     copy, name, rows));
  }
  return statements;
}

}  // namespace tailrace::sinks

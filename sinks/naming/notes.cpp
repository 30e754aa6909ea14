#include "sinks/naming/notes.h"

#include <fmt/core.h>

#include "base/text.h"
#include "sinks/naming/column_names.h"
#include "sinks/naming/table_naming.h"
#include "sinks/sql/sql_sink.h"

namespace tailrace::sinks {
namespace {

std::vector<std::string> describe_column_names(const Route& route, SqlSink& sink, const TargetSpec& spec) {
  const ColumnNames names =
      sink.column_names(spec, sink.database().cache().find(spec.target).value_or(db::TableInfo()));
  const NameStyle style = name_style(route.sink.options);
  std::vector<std::string> pairs;
  for (const Column& column : spec.schema->columns) {
    const std::string name = names.of(column.name);
    if (name != column.name && name != in_style(column.name, style))
      pairs.push_back(fmt::format(R"("{}" as "{}")", column.name, name));
  }
  if (pairs.empty()) return {};
  return {fmt::format("target {} has the column{} {}", spec.target.text(), pairs.size() == 1 ? "" : "s",
                      join(pairs))};
}

}  // namespace

std::vector<std::string> describe_names(const Route& route, Sink& sink, const TargetSpec& spec,
                                        const config::Options& table) {
  auto* const sql = capability<SqlSink>(sink);
  std::vector<std::string> notes;
  if (sql != nullptr) notes = describe_column_names(route, *sql, spec);
  const auto* const naming = capability<TableNaming>(sink);
  if (naming == nullptr) return notes;
  const TableName usual = naming->usual_target(*spec.schema, table);
  if (usual == spec.target) return notes;
  if (naming->is_in_style(*spec.schema, table, spec.target)) {
    notes.push_back(fmt::format("its target is {}, because the name {} is taken, or is not allowed there",
                                spec.target.text(), usual.text()));
  } else {
    notes.push_back(
        fmt::format("target {} keeps the name that it was created with, as names applies only to new ones",
                    spec.target.text()));
  }
  return notes;
}

}  // namespace tailrace::sinks

#include "sinks/hiding/views_on_copies.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "sinks/hiding/traced_column.h"
#include "sinks/sql/sql_sink.h"

namespace tailrace::sinks {

std::vector<ViewsOnCopy> find_views_on_copies(db::Database& database, const db::TableInfo& target,
                                              const Schema& newest) {
  std::vector<ViewsOnCopy> found;
  for (const db::ColumnInfo& copy : target.columns) {
    if (original_of_copy(copy.name).empty() ||
        std::ranges::count(newest.columns, copy.name, &Column::name) > 0)
      continue;
    const auto original = std::ranges::find_if(newest.columns, [&](const Column& column) {
      return TracedColumn{.names = {column.name}}.has_copy(copy.name) &&
             target.column(column.name) != nullptr;
    });
    if (original == newest.columns.end()) continue;
    std::vector<std::string> views = database.ddl().views_on(target, copy.name);
    if (!views.empty()) found.push_back({copy.name, original->name, std::move(views)});
  }
  return found;
}

std::vector<std::string> describe_views_on_copies(const Route& route, Sink& sink, const TargetSpec& spec) {
  auto* const sql = capability<SqlSink>(sink);
  const std::optional<db::TableInfo> target =
      sql == nullptr || !spec.is_ours ? std::nullopt : sql->database().cache().find(spec.target);
  std::vector<std::string> messages;
  if (!target) return messages;
  const Schema newest = sql->column_names(spec, *target).in_target(*spec.schema);
  for (const ViewsOnCopy& each : find_views_on_copies(sql->database(), *target, newest)) {
    messages.push_back(fmt::format(
        R"(column "{0}" of target {1} is no longer written, but is read by the view{2} {3}; to move the view{2} to )"
        R"(column "{4}", run `{5}`, or else define the view{2} again on "{4}")",
        each.copy, spec.target.text(), each.views.size() == 1 ? "" : "s", join(each.views), each.original,
        purge_command(route, *spec.schema, each.copy, "--views-only --yes")));
  }
  return messages;
}

}  // namespace tailrace::sinks

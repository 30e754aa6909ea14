#include "sinks/sql/values/enum_labels.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "model/array_text.h"
#include "model/row.h"

namespace tailrace::sinks {
namespace {

std::optional<db::EnumType> find_enum(db::Database& database, const Type& type) {
  auto* const types = dynamic_cast<db::EnumTypes*>(&database);
  return types == nullptr ? std::nullopt : types->enum_under(type);
}

}  // namespace

EnumLabels::EnumLabels(const Route& route, db::Database& database, const db::TableInfo& table,
                       const Schema& rows)
    : route_(route) {
  for (std::size_t at = 0; at < rows.columns.size(); ++at) {
    const Column& origin = rows.columns[at];
    const Type& type = table.column(origin.name)->type;
    if (!db::are_namesakes(origin.type, type)) continue;
    const std::optional<db::EnumType> found = find_enum(database, type);
    if (!found) continue;
    columns_.push_back({.position = at,
                        .in_source = origin.type,
                        .in_target = type,
                        .known = {found->labels.begin(), found->labels.end()}});
    if (rows.is_key(at)) columns_.back().key_position = std::ranges::find(rows.key, at) - rows.key.begin();
  }
}

std::optional<std::string> EnumLabels::Labelled::unknown_label(std::string_view cell) const {
  const Value value = RowReader(cell).next();
  std::optional<std::string> unknown;
  const auto look = [&](std::string_view label) {
    if (!known.contains(label)) unknown = label;
    return std::string();
  };
  if (value.is_null()) return unknown;
  static_cast<void>(in_target.element ? map_elements(value.bytes, look) : look(value.bytes));
  return unknown;
}

void EnumLabels::follow(const db::Change& change) {
  split_row(change.row.empty() ? change.key : change.row, cells_);
  for (Labelled& column : columns_) {
    const std::optional<std::size_t> position = change.row.empty() ? column.key_position : column.position;
    while (position && *position < cells_.size()) {
      const std::optional<std::string> label = column.unknown_label(cells_[*position]);
      if (!label || column.failures.contains(*label)) break;
      add(column, *label);
    }
  }
}

std::optional<Error> EnumLabels::refusal(std::string_view row) const {
  std::vector<std::string_view> cells;
  split_row(row, cells);
  for (const Labelled& column : columns_) {
    const std::optional<std::string> label = column.unknown_label(cells.at(column.position));
    if (label && column.failures.contains(*label)) return column.failures.at(*label);
  }
  return std::nullopt;
}

// A label cannot be used in the transaction that adds it, so another connection does that.
void EnumLabels::add(Labelled& column, const std::string& label) const {
  const std::unique_ptr<db::Database> target = db::connect(route_.sink, db::Purpose::kTarget, route_.stop);
  const std::optional<db::EnumType> type = find_enum(*target, column.in_target);
  if (!type) throw Error(Fault::kTransient, "the type of a column was dropped just now");
  column.known = {type->labels.begin(), type->labels.end()};
  if (column.known.contains(label)) return;
  std::vector<std::string> wanted = source_labels(column.in_source);
  if (std::ranges::count(wanted, label) == 0) {  // It was renamed since, or the source cannot be asked.
    wanted = type->labels;
    wanted.push_back(label);
  }
  try {
    dynamic_cast<db::EnumTypes&>(*target).add_labels(*type, wanted);
  } catch (const Error& error) {
    if (error.fault() != Fault::kRejected) throw;
    column.failures.emplace(label, error);
    return;
  }
  column.known.insert(wanted.begin(), wanted.end());
  log::info(fmt::format("{}: type {} has got the source's new labels", route_.describe(), type->name));
}

// Only the source knows their order, which cannot be changed later. So a source that is away is waited for.
std::vector<std::string> EnumLabels::source_labels(const Type& type) const {
  if (route_.source.reads_topics()) return {};
  const std::unique_ptr<db::Database> source = db::connect(route_.source, db::Purpose::kSource, route_.stop);
  return find_enum(*source, type).value_or(db::EnumType()).labels;
}

}  // namespace tailrace::sinks

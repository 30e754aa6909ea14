#include "capture/binlog/layouts/replay.h"

#include <algorithm>

#include "base/text.h"

namespace tailrace::capture::binlog {
namespace {

using LayoutColumns = std::vector<ColumnLayout>;

auto find_named(auto& columns, const std::string& name) {
  return std::ranges::find(columns, lower_case(name),
                           [](const ColumnLayout& column) { return lower_case(column.name); });
}

ColumnLayout defined_by(const ColumnClause& clause, const std::string& table_charset) {
  ColumnLayout column = clause.column;
  if (column.has_charset() && column.charset.empty()) column.charset = table_charset;
  return column;
}

// Those whose condition holds. Nothing if one names a column that the table does not have.
std::optional<std::vector<ColumnClause>> clauses_in_effect(const Ddl& ddl, const LayoutColumns& columns) {
  std::vector<ColumnClause> clauses;
  for (const ColumnClause& clause : ddl.clauses) {
    const bool adds = clause.action == ColumnClause::Action::kAdd;
    const bool exists = find_named(columns, clause.old_name) != columns.end();
    if (clause.is_conditional && adds == exists) continue;
    if (!adds && !exists) return std::nullopt;
    clauses.push_back(clause);
  }
  return clauses;
}

// All clauses of a statement name the columns as they were before it.
LayoutColumns changed_in_place(const Layout& layout, const std::vector<ColumnClause>& clauses) {
  using enum ColumnClause::Action;
  LayoutColumns columns;
  for (const ColumnLayout& column : layout.columns) {
    const auto clause = std::ranges::find_if(clauses, [&](const ColumnClause& each) {
      return each.action != kAdd && lower_case(each.old_name) == lower_case(column.name);
    });
    if (clause == clauses.end()) {
      columns.push_back(column);
    } else if (clause->action == kChange) {
      columns.push_back(defined_by(*clause, layout.charset));
    } else if (clause->action == kRename) {
      columns.emplace_back(column).name = clause->column.name;
    }
  }
  return columns;
}

// FIRST and AFTER take effect one after the other, and go by the new names. Returns false if one does not
// fit.
bool put_in_position(const ColumnClause& clause, Layout& layout) {
  LayoutColumns& columns = layout.columns;
  const bool adds = clause.action == ColumnClause::Action::kAdd;
  if (!adds && !clause.is_first && clause.after.empty()) return true;
  const auto same = find_named(columns, clause.column.name);
  if (adds != (same == columns.end())) return false;
  if (!adds) columns.erase(same);
  auto place = clause.is_first ? columns.begin() : columns.end();
  if (!clause.after.empty()) {
    place = find_named(columns, clause.after);
    if (place == columns.end()) return false;
    ++place;
  }
  columns.insert(place, defined_by(clause, layout.charset));
  return true;
}

Layout altered(Layout layout, const Ddl& ddl) {
  const std::optional<std::vector<ColumnClause>> clauses = clauses_in_effect(ddl, layout.columns);
  if (!clauses) return {};
  layout.charset = ddl.charset.value_or(ddl.converted_to.value_or(layout.charset));
  layout.columns = changed_in_place(layout, *clauses);
  for (const ColumnClause& clause : *clauses) {
    if (!put_in_position(clause, layout)) return {};
  }
  for (ColumnLayout& column : layout.columns) {
    if (ddl.converted_to && column.has_charset() && column.charset != "binary")
      column.charset = *ddl.converted_to;
  }
  return layout;
}

Layout layout_after(const Ddl& ddl, const Layouts& layouts) {
  const auto before = [&](const TableName& name) {
    const auto found = layouts.find(name);
    return found == layouts.end() ? Layout() : found->second;
  };
  // The statement is logged whether or not the table was there.
  if (ddl.is_conditional) return before(ddl.table);
  switch (ddl.action) {
    case Ddl::Action::kAlter: {
      Layout layout = before(ddl.table);
      return layout.is_known() ? altered(std::move(layout), ddl) : Layout();
    }
    case Ddl::Action::kCreate:
      return altered({}, ddl);
    case Ddl::Action::kCopy:
    case Ddl::Action::kRename:
      return before(ddl.from);
    case Ddl::Action::kForget:
      break;
  }
  return {};
}

}  // namespace

void replay(const Ddl& ddl, Layouts& layouts) {
  if (ddl.table.table.empty()) {
    std::erase_if(layouts, [&](const auto& each) { return ddl.concerns(each.first); });
    return;
  }
  Layout layout = layout_after(ddl, layouts);
  layout.changed_at = std::max(layout.changed_at, ddl.ended_at);
  layout.confirmed_id = {};
  if (ddl.action == Ddl::Action::kRename) layouts.erase(ddl.from);
  layouts[ddl.table] = std::move(layout);
}

}  // namespace tailrace::capture::binlog

#include "capture/wal/generated/computed_column.h"

#include <algorithm>

#include "capture/wal/relation.h"

namespace tailrace::capture::wal {
namespace {

// An inheriting table, or an earlier one of the same name, numbers its columns in its own way. Its columns
// are matched by their names.
class GeneratedColumnMatcher {
 public:
  GeneratedColumnMatcher(const Relation& relation, const Table& table, const std::vector<ColumnMatch>& logged)
      : relation_(relation),
        present_(table.plan.info),
        former_(table.definitions.former ? table.definitions.former->info : present_),
        logged_(logged),
        goes_by_numbers_(relation.id == present_.id && former_.id == present_.id) {}

  // A column that was dropped comes before one that has taken its name.
  [[nodiscard]] std::vector<ColumnMatch> unlogged() const {
    std::vector<ColumnMatch> found;
    for (const db::ColumnInfo& column : former_.columns) {
      const db::ColumnInfo* const now = counterpart(column, present_);
      if (column.generated && (now == nullptr || !now->generated))
        found.push_back({column.name, &column, now});
    }
    for (const db::ColumnInfo& column : present_.columns) {
      if (column.generated) found.push_back({column.name, counterpart(column, former_), &column});
    }
    std::erase_if(found, [&](const ColumnMatch& match) { return is_logged(match); });
    return found;
  }

  [[nodiscard]] bool is_for(const GenerationExpression& expression, const ColumnMatch& match) const {
    return expression.relation == relation_.id && is(match, expression.number, expression.name);
  }

  // Nothing if the rows lack an input, so that the column cannot have existed.
  [[nodiscard]] std::optional<std::vector<ComputedColumn::Input>> inputs_of(
      const GenerationExpression& expression) const {
    std::vector<ComputedColumn::Input> inputs;
    for (const GenerationExpression::Input& input : expression.inputs) {
      const auto match = std::ranges::find_if(
          logged_, [&](const ColumnMatch& each) { return is(each, input.number, input.name); });
      const auto at = static_cast<std::size_t>(match - logged_.begin());
      if (match == logged_.end() || relation_.columns[at].type_id != input.type_id) return std::nullopt;
      inputs.push_back({at, match->present == nullptr ? "" : match->present->name});
    }
    return inputs;
  }

 private:
  [[nodiscard]] bool is_logged(const ColumnMatch& wanted) const {
    return std::ranges::any_of(logged_, [&](const ColumnMatch& each) {
      return each.name == wanted.name || (each.present != nullptr && each.present == wanted.present) ||
             (each.former != nullptr && each.former == wanted.former);
    });
  }

  [[nodiscard]] const db::ColumnInfo* counterpart(const db::ColumnInfo& column,
                                                  const db::TableInfo& table) const {
    return goes_by_numbers_ ? column_numbered(table, column.number) : table.column(column.name);
  }

  [[nodiscard]] bool is(const ColumnMatch& match, std::uint32_t number, const std::string& name) const {
    const db::ColumnInfo* const column = match.present != nullptr ? match.present : match.former;
    return goes_by_numbers_ && column != nullptr ? column->number == number : match.name == name;
  }

  const Relation& relation_;
  const db::TableInfo& present_;
  const db::TableInfo& former_;
  const std::vector<ColumnMatch>& logged_;
  bool goes_by_numbers_;
};

// Null if neither definition has the type of the expression's values.
const db::ColumnInfo* definition_for(const GenerationExpression& expression, const ColumnMatch& match) {
  const bool has_ended = expression.ended_by != 0;
  for (const db::ColumnInfo* column : {has_ended ? match.former : nullptr, match.present, match.former}) {
    if (column != nullptr && column->type_id == expression.type_id) return column;
  }
  return nullptr;
}

}  // namespace

const db::ColumnInfo* column_numbered(const db::TableInfo& table, std::uint32_t number) {
  const auto found = std::ranges::find(table.columns, number, &db::ColumnInfo::number);
  return found == table.columns.end() ? nullptr : &*found;
}

std::optional<ColumnMatch> match_generated(const std::string& name, const db::TableInfo& former,
                                           const db::TableInfo& present,
                                           const std::set<std::uint32_t>& dropped_later) {
  const db::ColumnInfo* const then = former.column(name);
  if (then != nullptr && dropped_later.contains(then->number)) return std::nullopt;
  if (then != nullptr && !then->generated && column_numbered(present, then->number) != nullptr)
    return std::nullopt;
  const db::ColumnInfo* now = present.column(name);
  if ((now == nullptr || !now->generated) && then != nullptr) now = column_numbered(present, then->number);
  if (now == nullptr || !now->generated) return std::nullopt;
  return ColumnMatch{name, column_numbered(former, now->number), now};
}

std::vector<ComputedColumn> computed_columns(const Relation& relation, const Table& table,
                                             const std::vector<ColumnMatch>& matches,
                                             const std::vector<GenerationExpression>& known,
                                             db::postgres::Xid xid) {
  const GeneratedColumnMatcher matcher(relation, table, matches);
  std::vector<ComputedColumn> columns;
  for (const ColumnMatch& match : matcher.unlogged()) {
    if (std::ranges::any_of(columns,
                            [&](const ComputedColumn& each) { return each.match.name == match.name; }))
      continue;
    const auto expression = std::ranges::find_if(known, [&](const GenerationExpression& each) {
      return matcher.is_for(each, match) && each.applies_to(xid);
    });
    const db::ColumnInfo* const info =
        expression == known.end() ? nullptr : definition_for(*expression, match);
    if (info != nullptr) {
      if (auto inputs = matcher.inputs_of(*expression))
        columns.push_back({match, *info, *expression, std::move(*inputs)});
    } else if (match.present != nullptr && relation.id == table.plan.info.id &&
               std::ranges::count(table.schema->columns, match.present->name, &Column::name) > 0) {
      columns.push_back({.match = match, .info = *match.present});
    }
  }
  return columns;
}

}  // namespace tailrace::capture::wal

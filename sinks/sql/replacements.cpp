#include "sinks/sql/replacements.h"

#include <fmt/core.h>

#include <algorithm>

#include "model/row_id.h"
#include "model/widening.h"
#include "sinks/hiding/traced_column.h"
#include "sinks/sql/version_writer.h"

namespace tailrace::sinks {
namespace {

bool is_number_kind(Kind kind) {
  return (kind >= Kind::kInt && kind <= Kind::kFloat64) || kind == Kind::kDecimal;
}
bool is_moment_kind(Kind kind) {
  return kind == Kind::kDate || kind == Kind::kTimestamp || kind == Kind::kTimestampTz;
}

class ReplacementPlanner {
 public:
  ReplacementPlanner(const Route& route, db::Database& database, const db::TableInfo& table,
                     const TargetSpec& spec, const Schema& layout, Reshaping& next)
      : route_(route),
        database_(database),
        table_(table),
        spec_(spec),
        layout_(layout),
        next_(next),
        ours_(shard_condition(database, table, *spec.schema)) {}

  void replace(const Handover& handover) {
    const ColumnInfo& present = *table_.column(handover.old.name);
    const Column& column = layout_.columns[handover.position];
    db::Replacement replacement{.name = column.name, .type = type_for(handover.position, column.type)};
    if (!handover.twin.empty()) replacement.twin = next_.change.move(handover.twin, column.name);
    // The target's expression stood for the column that is gone, and says nothing of its successor.
    if (present.generated && (!ours_.empty() || (handover.is_retype && !is_mask(column)))) return;
    const bool is_hidden = is_mask(column) && !handover.old.is_masked;
    // Our own clear values have left by now, unless they are kept. Those in others' rows are not ours to
    // lose.
    const bool may_copy = !is_hidden || keeps_hidden_past() || route_.keeps_other_rows();
    if (may_copy && needs_copy(handover)) add_copy(handover, replacement);
    // A twin may have a default in a history's past versions, and those must stay under their keys.
    replacement.prefers_old = handover.old.is_key;
    if (ours_.empty()) {
      replacement.converted_rows = is_hidden ? "false" : rows_to_convert(handover);
    } else {
      replacement.type = shared_type(handover.position, present, replacement.type);
      replacement.must_convert = true;
      if (replacement.type == present.type.declared && replacement.copy.empty()) return;
    }
    next_.change.replaced.push_back(std::move(replacement));
  }

  // A target that was made from a schema dump would go on computing the clear values.
  void mask_generated() {
    for (const ColumnInfo& present : table_.columns) {
      const std::string& name = next_.change.new_name(present.name);
      const auto column = std::ranges::find(layout_.columns, name, &Column::name);
      if (!present.generated || column == layout_.columns.end() || !is_mask(*column) ||
          next_.change.replacement(name) != nullptr)
        continue;
      next_.change.replaced.push_back(
          {.name = name,
           .type = type_for(static_cast<std::size_t>(column - layout_.columns.begin()), column->type),
           .converted_rows = keeps_hidden_past() ? "true" : "false"});
      next_.lacks_values = true;
    }
  }

  // The source's catalog may prove the twin. If not, its values do.
  void join_key(const KeyTwin& twin) {
    const std::string is_current =
        end_column(spec_.load).empty() ? "true" : fmt::format("{} IS NULL", end_column(spec_.load));
    const auto has = [&](std::string_view comparison) {
      return has_row(
          fmt::format("{} AND {} {} {}", is_current, text_of(twin.name), comparison, text_of(twin.key)));
    };
    if (next_.change.renamed.contains(twin.name)) return;
    if (!twin.is_certain && (!has("=") || has("<>"))) return;
    next_.change.move(twin.name, next_.change.new_name(twin.key));
    std::erase(next_.change.relaxed, twin.name);
    std::erase_if(next_.shape.places, [&](const Shape::Place& place) { return place.name == twin.name; });
  }

 private:
  using ColumnInfo = db::ColumnInfo;

  [[nodiscard]] std::string text_of(const std::string& column) const {
    return database_.dialect().as_text(database_.quote(column));
  }

  [[nodiscard]] bool has_row(const std::string& condition) const {
    return !database_
                .query_first(1, fmt::format("SELECT 1 FROM {} t WHERE {} AND {}", database_.from(table_),
                                            condition, ours_.empty() ? "true" : ours_))
                .empty();
  }

  [[nodiscard]] std::string type_for(std::size_t position, const Type& type) const {
    Schema assumed = layout_;
    assumed.columns[position].type = type;
    return database_.ddl().types_for(assumed)[position];
  }

  [[nodiscard]] bool keeps_hidden_past() const {
    const Schema& schema = *spec_.schema;
    const std::optional<config::Options> options =
        route_.config.table_options(route_.source.name, schema.name, schema.in_default_space);
    return options && options->flag("keep_hidden_past");
  }

  // Whether a value would be lost that the source cannot give again.
  [[nodiscard]] bool needs_copy(const Handover& handover) const {
    if (is_row_id(layout_.columns[handover.position])) return false;
    const bool has_other_rows = spec_.load != Load::kUpsert || route_.keeps_other_rows();
    if (handover.is_retype && (!has_other_rows || !ours_.empty())) return false;
    std::string condition = database_.quote(handover.old.name) + " IS NOT NULL";
    if (!handover.twin.empty())
      condition +=
          fmt::format(" AND coalesce({} <> {}, true)", text_of(handover.old.name), text_of(handover.twin));
    return has_row(condition);
  }

  // The copy takes over the old column's id, and so gets that column's values from late events.
  void add_copy(const Handover& handover, db::Replacement& replacement) {
    replacement.copy = name_aside(table_, next_.shape, handover.old.name);
    if (!ours_.empty()) replacement.copied_rows = ours_;
    Shape::Place copy = handover.old;
    copy.name = replacement.copy;
    copy.is_key = false;
    copy.is_dropped = true;
    next_.shape.places.push_back(std::move(copy));
    if (!handover.old.is_key) next_.holds_more = true;
  }

  // Each current row whose converted value is not the source's gets an event. But a column that was dropped
  // earlier has missed updates since, of which the row index knows nothing.
  [[nodiscard]] std::string rows_to_convert(const Handover& handover) const {
    if (!handover.old.is_dropped || spec_.load >= Load::kHistory) return "true";
    return spec_.load == Load::kUpsert ? "false" : fmt::format("{} IS NOT NULL", kDeletedAt);
  }

  // The other shards go on writing values of the present type.
  [[nodiscard]] std::string shared_type(std::size_t position, const ColumnInfo& present,
                                        const std::string& own) const {
    const Kind kind = layout_.columns[position].type.kind;
    const auto computed = [&](Kind of, int size = 0, int scale = 0) {
      Type type = standard_type(of, size, scale);
      type.is_computed = true;
      return type_for(position, type);
    };
    const bool are_numbers = is_number_kind(kind) && is_number_kind(present.type.kind);
    std::vector<std::string> candidates = {present.type.declared, own};
    if (are_numbers) {
      candidates.push_back(computed(Kind::kInt));
      if (computed(Kind::kDecimal) != "numeric") candidates.push_back(computed(Kind::kDecimal, 65, 30));
    }
    const auto parse = db::engine_of(route_.sink).parse_type;
    const auto found = std::ranges::find_if(candidates, [&](const std::string& type) {
      return holds_all_of(parse(type), parse(present.type.declared)) && holds_all_of(parse(type), parse(own));
    });
    if (found != candidates.end()) return *found;
    if (are_numbers) return computed(Kind::kDecimal);
    if (is_moment_kind(kind) && is_moment_kind(present.type.kind))
      return computed(std::max({kind, present.type.kind, Kind::kTimestamp}));
    return computed(Kind::kText);
  }

  const Route& route_;
  db::Database& database_;
  const db::TableInfo& table_;
  const TargetSpec& spec_;
  const Schema& layout_;
  Reshaping& next_;
  std::string ours_;
};

}  // namespace

void plan_replacements(const Route& route, db::Database& database, const db::TableInfo& table,
                       const TargetSpec& spec, const Schema& layout, Reshaping& next) {
  ReplacementPlanner planner(route, database, table, spec, layout, next);
  for (const Handover& handover : next.handovers) planner.replace(handover);
  if (layout.shard.empty()) planner.mask_generated();
  for (const KeyTwin& twin : next.key_twins) planner.join_key(twin);
}

}  // namespace tailrace::sinks

#include "sinks/sql/column_map.h"

#include <algorithm>

#include "model/row.h"
#include "sinks/hiding/traced_column.h"
#include "sinks/sql/conversion.h"

namespace tailrace::sinks {
namespace {

// The position of the column that had the place's name in this version, and has since given it up.
std::optional<std::size_t> former_holder(const Shape& shape, const Shape::Place& place,
                                         const Schema& version) {
  const auto found = std::ranges::find(version.columns, place.name, &Column::name);
  if (found == version.columns.end() || found->id == place.id) return std::nullopt;
  const Shape::Place* const now = shape.find(found->id);
  const bool is_clear = place.is_masked && !is_mask(*found);
  if (is_clear || (now != nullptr && !now->is_dropped)) return std::nullopt;
  return static_cast<std::size_t>(found - version.columns.begin());
}

// A shared column of times takes the type that holds those of every shard, and writers convert no times.
bool is_coarser(Kind own, Kind shared) {
  return (own == Kind::kDate && (shared == Kind::kTimestamp || shared == Kind::kTimestampTz)) ||
         (own == Kind::kTimestamp && shared == Kind::kTimestampTz);
}

// A dropped column may have had a type for a while that its target never got.
bool may_lack_room(const Shape::Place& place, const Type& own, Kind present) {
  const bool is_convertible = own.kind == Kind::kInt || own.kind == Kind::kDecimal || own.kind == Kind::kText;
  return place.is_dropped && !place.is_fitted_to(own) && (is_convertible || own.kind != present);
}

}  // namespace

ColumnMap::ColumnMap(const db::TableInfo& table, const Shape& shape, const Schema& version,
                     const Schema& layout)
    : rows_{.engine = version.engine, .name = version.name, .key = layout.key} {
  const std::size_t count = version.columns.size();
  for (std::size_t at = 0; at < count; ++at) add_own(table, shape, layout, at);
  const bool has_all = sources_.size() == count;
  add_replaced(table, shape, version);
  is_identity_ =
      has_all && std::ranges::all_of(sources_, [](const Source& each) { return each.own && !each.former; });
  const std::size_t written = sources_.size();
  for (std::size_t at = count; at < layout.columns.size(); ++at) add_own(table, shape, layout, at);
  sources_.resize(written);
}

void ColumnMap::add_own(const db::TableInfo& table, const Shape& shape, const Schema& layout,
                        std::size_t at) {
  const Column& column = layout.columns[at];
  const Shape::Place* const place = shape.find(column.id);
  const bool is_key = layout.is_key(at);
  require(place != nullptr || !is_key);
  if (place == nullptr || (table.column(place->name)->generated && !is_key)) return;
  if (is_key)
    rows_.key[static_cast<std::size_t>(std::ranges::find(layout.key, at) - layout.key.begin())] =
        rows_.columns.size();
  const Type& present = table.column(place->name)->type;
  const bool is_converted =
      !is_key && ((!layout.shard.empty() && is_coarser(column.type.kind, present.kind)) ||
                  (layout.is_interim && may_lack_room(*place, column.type, present.kind)));
  rows_.columns.push_back({.name = place->name, .type = is_converted ? present : column.type});
  sources_.push_back(is_converted ? Source{.former = at, .type = present} : Source{.own = at});
}

void ColumnMap::add_replaced(const db::TableInfo& table, const Shape& shape, const Schema& version) {
  for (const Shape::Place& place : shape.places) {
    const db::ColumnInfo* const column = table.column(place.name);
    if (place.is_dropped || place.is_key || column == nullptr || column->generated) continue;
    const std::optional<std::size_t> former = former_holder(shape, place, version);
    const auto written = std::ranges::find(rows_.columns, place.name, &Column::name);
    if (written != rows_.columns.end()) {
      Source& source = sources_[static_cast<std::size_t>(written - rows_.columns.begin())];
      if (former && source.own) source = {source.own, former, written->type};
    } else if (former || (place.was_replaced && column->nullable)) {
      // In a version without any column of that name, the value that was converted in place must go.
      rows_.columns.push_back({.name = place.name, .type = place.type});
      sources_.push_back({.former = former, .type = place.type});
    }
  }
}

// The index may have taken a value outside `compare` without an event, so the target need not have it.
MaskLayout ColumnMap::mask_layout(const Schema& version) const {
  MaskLayout layout{.width = rows_.columns.size(), .key_width = rows_.key.size()};
  layout.written_at.resize(version.columns.size());
  for (std::size_t at = 0; at < layout.width; ++at) {
    if (rows_.is_key(at)) continue;
    const std::optional<std::size_t> own =
        at < sources_.size() && !sources_[at].former ? sources_[at].own : std::nullopt;
    if (own && std::ranges::binary_search(version.compared, *own)) {
      layout.written_at[*own] = at;
    } else {
      layout.always_assigned.push_back(at);
    }
  }
  return layout;
}

void ColumnMap::put(std::string_view row, std::string& out) {
  split_row(row, cells_);
  for (const Source& source : sources_) {
    if (source.own && (!source.former || !RowReader(cells_[*source.own]).next().is_null())) {
      out += cells_[*source.own];
    } else if (source.former) {
      put_value(
          out,
          convert_exactly(RowReader(cells_[*source.former]).next(), source.type, scratch_).value_or(Value()));
    } else {
      put_value(out, {});
    }
  }
}

}  // namespace tailrace::sinks

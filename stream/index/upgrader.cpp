#include "stream/index/upgrader.h"

#include <algorithm>

#include "base/text.h"
#include "model/row.h"

namespace tailrace::stream {

void Upgrader::compare(SchemaId from, const Schema& to) {
  if (from == from_ && to.id == to_) return;
  const Schema& old = catalog_.schema(from);
  from_ = from;
  to_ = to.id;
  positions_.clear();
  replaced_.clear();
  const auto id_in = [](const Schema& schema) {
    return [&schema](std::size_t at) { return schema.columns[at].id; };
  };
  gap_ = {
      .has_other_version = true,
      .has_other_transform = old.transform != to.transform,
      .compares_other_columns = !std::ranges::equal(old.compared, to.compared, {}, id_in(old), id_in(to))};
  for (const Column& column : to.columns) {
    const Column* const found = old.column(column.id);
    const bool is_remade = found != nullptr && found->formula != column.formula;
    if (is_remade) gap_.has_other_formula = true;
    if ((found == nullptr || is_remade) && !std::ranges::binary_search(to.compared, positions_.size()))
      gap_.hides_values = true;
    const auto namesake = std::ranges::find(old.columns, lower_case(column.name),
                                            [](const Column& each) { return lower_case(each.name); });
    if (namesake != old.columns.end() && to.column(namesake->id) == nullptr)
      replaced_.emplace_back(namesake - old.columns.begin(), positions_.size());
    positions_.push_back(found == nullptr ? std::nullopt
                                          : std::optional<std::size_t>(found - old.columns.data()));
  }
}

VersionGap Upgrader::measure(std::string_view row, SchemaId from, const Schema& to) {
  compare(from, to);
  VersionGap gap = gap_;
  if (replaced_.empty() || row.empty()) return gap;
  split_row(row, cells_);
  const auto is_null = [&](std::size_t at) { return row_has(cells_.at(at), Kind::kNull); };
  gap.reuses_name = std::ranges::any_of(replaced_, [&](const auto& each) {
    const std::optional<std::size_t>& twin = positions_[each.second];
    return !is_null(each.first) && (!twin || is_null(*twin));
  });
  return gap;
}

std::string_view Upgrader::rearrange(std::string_view row, SchemaId from, const Schema& to) {
  compare(from, to);
  split_row(row, cells_);
  row_.clear();
  for (const std::optional<std::size_t>& position : positions_) {
    if (position) {
      row_ += cells_.at(*position);
    } else {
      put_value(row_, {});
    }
  }
  return row_;
}

}  // namespace tailrace::stream

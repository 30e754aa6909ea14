#include "stream/upgrader.h"

#include <algorithm>

#include "model/row.h"

namespace tailrace::stream {

std::string_view Upgrader::rearrange(std::string_view row, SchemaId from, const Schema& to) {
  if (from != from_ || to.id != to_) {
    const Schema& old = catalog_.schema(from);
    from_ = from;
    to_ = to.id;
    positions_.clear();
    for (const Column& column : to.columns) {
      const Column* const found = old.column(column.id);
      positions_.push_back(found == nullptr ? std::nullopt
                                            : std::optional<std::size_t>(found - old.columns.data()));
    }
    has_added_columns_ = std::ranges::count(positions_, std::optional<std::size_t>()) > 0;
  }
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

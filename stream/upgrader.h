#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "stream/catalog.h"

namespace tailrace::stream {

// A stored row keeps the version that it was written in. This gives it the columns of another.
class Upgrader {
 public:
  explicit Upgrader(const Catalog& catalog) : catalog_(catalog) {}

  // A column that `from` lacks is NULL. The result lasts until the next call, unless it is `row` itself.
  std::string_view upgrade(std::string_view row, SchemaId from, const Schema& to) {
    return from == to.id || row.empty() ? row : rearrange(row, from, to);
  }
  // Whether the last row that had another version lacked a column.
  [[nodiscard]] bool has_added_columns() const { return has_added_columns_; }

 private:
  std::string_view rearrange(std::string_view row, SchemaId from, const Schema& to);

  const Catalog& catalog_;
  SchemaId from_ = 0;
  SchemaId to_ = 0;
  std::vector<std::optional<std::size_t>> positions_;  // In `from_`, of each column of `to_`.
  bool has_added_columns_ = false;
  std::vector<std::string_view> cells_;
  std::string row_;
};

}  // namespace tailrace::stream

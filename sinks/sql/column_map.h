#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sinks/modes/column_masks.h"
#include "sinks/sql/shape.h"

namespace tailrace::sinks {

// Which column of a target gets which value of the rows of one version.
//
// Events of older versions still arrive after the target was altered. Their value for a column that has since
// been replaced goes into its copy, if there is one, and under its name as far as the new type holds it.
class ColumnMap {
 public:
  // `layout` is that of `version`. It may differ from the newest, which `table` and `shape` fit.
  ColumnMap(const db::TableInfo& table, const Shape& shape, const Schema& version, const Schema& layout);

  // The rows as they are written. The load mode's own columns come last.
  [[nodiscard]] const Schema& rows() const { return rows_; }
  // Whether a row of the version is written as it is.
  [[nodiscard]] bool is_identity() const { return is_identity_; }
  // Appends the values for a row of the version.
  void put(std::string_view row, std::string& out);
  [[nodiscard]] MaskLayout mask_layout(const Schema& version) const;

 private:
  // Positions are those in the version.
  struct Source {
    std::optional<std::size_t> own;
    std::optional<std::size_t> former;  // Is converted to `type`, where the own value is NULL.
    Type type;
  };

  void add_own(const db::TableInfo& table, const Shape& shape, const Schema& layout, std::size_t at);
  void add_replaced(const db::TableInfo& table, const Shape& shape, const Schema& version);

  Schema rows_;
  std::vector<Source> sources_;
  bool is_identity_ = false;
  std::vector<std::string_view> cells_;
  std::string scratch_;
};

}  // namespace tailrace::sinks

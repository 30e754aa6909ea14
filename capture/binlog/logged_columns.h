#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "capture/binlog/layouts/layout_history.h"
#include "capture/binlog/table_map.h"

namespace tailrace::capture::binlog {

// The columns of one table's latest table map, with their names, whether or not the log has those.
class LoggedColumns {
 public:
  // Without `layouts`, only the log can name them.
  LoggedColumns(TableName table, bool is_mariadb, LayoutHistory* layouts)
      : table_(std::move(table)), is_mariadb_(is_mariadb), layouts_(layouts) {}

  // Takes the part of a table map that follows the name. Returns whether the columns differ from the last.
  bool describe(std::string_view description, const MapOrigin& origin);
  // Empty if they are unknown.
  [[nodiscard]] const std::vector<LoggedColumn>& get() const { return columns_; }

 private:
  TableName table_;
  bool is_mariadb_;
  LayoutHistory* layouts_;

  std::string description_;
  std::vector<LoggedColumn> columns_;
  // Set if the columns depend on a layout: the table's id, and the revision of the layouts.
  std::optional<std::pair<std::uint64_t, std::uint64_t>> basis_;
};

}  // namespace tailrace::capture::binlog

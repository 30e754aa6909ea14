#include "capture/binlog/logged_columns.h"

namespace tailrace::capture::binlog {

bool LoggedColumns::describe(std::string_view description, const MapOrigin& origin) {
  if (description == description_ && (!basis_ || basis_ == std::pair(origin.table_id, layouts_->revision())))
    return false;
  description_ = description;
  basis_.reset();
  std::vector<LoggedColumn> columns =
      read_columns(description, is_mariadb_).value_or(std::vector<LoggedColumn>());
  if (!columns.empty() && columns.front().name.empty()) {
    if (layouts_ == nullptr || !layouts_->complete(table_, origin, columns)) columns.clear();
    if (layouts_ != nullptr) basis_.emplace(origin.table_id, layouts_->revision());
  }
  if (columns == columns_) return false;
  columns_ = std::move(columns);
  return true;
}

}  // namespace tailrace::capture::binlog

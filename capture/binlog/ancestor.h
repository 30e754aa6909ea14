#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "capture/binlog/rows.h"

namespace tailrace::capture::binlog {

// A table whose logged changes can cascade into captured ones. It need not be captured itself, as its rows
// are only compared as they are logged.
class Ancestor {
 public:
  explicit Ancestor(LoggedColumns columns) : columns_(std::move(columns)) {}

  // The table stays in use.
  void add_heir(Table& table, const Cause& cause) { heirs_.push_back({&table, cause}); }

  // Takes the part of a table map that follows the name.
  void describe(std::string_view description, const MapOrigin& origin);
  // Tells the transaction which tables these rows may have reached.
  void decode(const RowsEvent& event, Transaction& transaction);

 private:
  struct Heir {
    Table* table = nullptr;
    Cause cause;
  };

  [[nodiscard]] bool minds_updates() const;
  void compare_rows(const RowsEvent& event);
  [[nodiscard]] bool may_have_updated(const std::string& column) const;

  std::vector<Heir> heirs_;
  LoggedColumns columns_;
  std::vector<std::string> names_;  // In lower case.
  RowImages images_;
  std::vector<bool> is_updated_;  // For each column, in any row of the last event.
};

}  // namespace tailrace::capture::binlog

#pragma once

#include <optional>

#include "capture/table.h"
#include "model/report.h"

namespace tailrace::capture {

// How the rows that a log holds under one definition of a table become reports.
struct Binding {
  struct Input {
    // Among the logged columns. Without one, the column did not exist.
    std::optional<std::size_t> position;
    db::ColumnInfo info;            // As it was logged.
    std::optional<Type> converted;  // Set if its values must be given this type.
    bool is_copied = false;         // Its values are emitted, and not only read by expressions.
    bool is_needed = false;         // It did not exist, but an expression reads it.
  };

  SchemaPtr schema;           // Of the reports.
  std::vector<Input> inputs;  // One for each of its columns.
  bool is_adapted = false;    // Whether adapt() has work.

  // Under the table's present definition. `position_of` gives nothing for a column that is not logged so.
  static std::optional<Binding> as_planned(
      const Table& table,
      const std::function<std::optional<std::size_t>(const db::ColumnInfo&)>& position_of);

  // Takes a row with the values as logged, and NULL for those that were not. Returns its new kind, or nothing
  // if a value that is emitted cannot be converted exactly.
  std::optional<ReportKind> adapt(std::string& row, ReportKind kind) const;
};

}  // namespace tailrace::capture

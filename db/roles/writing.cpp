#include "db/roles/writing.h"

#include <fmt/core.h>

namespace tailrace::db {

Error unfit_value(const ColumnInfo& column, std::string_view reason) {
  return {Fault::kRejected,
          fmt::format("column \"{}\" ({}) cannot hold {}", column.name, column.type.declared, reason),
          "change the column in the target so that it can; loading then goes on, and nothing was skipped"};
}

}  // namespace tailrace::db

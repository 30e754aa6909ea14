#pragma once

#include <functional>
#include <vector>

#include "db/table_info.h"

namespace tailrace::db {

// Throws Fault::kRejected if one column cannot hold the value, which is not NULL. It uses no connection, so
// it can move to another thread.
using ValueCheck = std::function<void(const Value&)>;

// Tells, without writing them, which values a table would reject for their columns' types. It knows nothing
// of constraints, or of text that only the server can parse. A sink needs this role for `unfit_values`.
class ValueChecking {
 public:
  virtual ~ValueChecking() = default;

  // One for each column of `rows`, all of which the table has. Of a table that is yet to be created, it takes
  // columns with only a name and a type.
  virtual std::vector<ValueCheck> value_checks(const TableInfo& table, const Schema& rows) = 0;
};

}  // namespace tailrace::db

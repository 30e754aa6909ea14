#pragma once

#include <string>
#include <vector>

#include "db/postgres/database.h"

namespace tailrace::db::postgres {

// Writes the SQL that turns a column's values into another type, inside a transaction.
class Conversions {
 public:
  Conversions(Postgres& database, const TableInfo& table) : database_(database), table_(table) {}

  // A cast, through text if the server has none between the two types.
  std::string cast(const std::string& value, const std::string& from, const std::string& to);
  // Gives NULL for a value that `to` does not hold exactly, and never fails. It reads the table.
  std::string exact(const std::string& value, const Type& from, const std::string& to);
  // Once those expressions have been used.
  void clean_up();

 private:
  std::string if_equal(const std::string& value, const Type& from, const std::string& to);

  Postgres& database_;
  const TableInfo& table_;
  std::vector<std::string> functions_;
};

}  // namespace tailrace::db::postgres

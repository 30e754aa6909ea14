#pragma once

#include <map>
#include <string>

#include "db/database.h"

namespace tailrace::db {

// The rows of one owner in the table _tailrace_notes: small values that change in the same transaction as
// the rows that they speak of.
class MetadataRows {
 public:
  MetadataRows(Database& database, const std::string& owner);

  static TableName table();

  // Changes nothing. Throws if they are of a later format.
  std::map<std::string, std::string> read();
  // Creates the table if it is missing. It comes before the following, and outside a transaction.
  void create();
  // An empty value removes the metadata entry.
  void write(const std::string& name, const std::string& value);
  void clear();

 private:
  Database& database_;
  std::string owner_;  // As a literal.
};

}  // namespace tailrace::db

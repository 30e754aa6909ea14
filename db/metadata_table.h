#pragma once

#include <map>
#include <string>
#include <vector>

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
  // The statements that store the entries. An empty value removes its entry.
  [[nodiscard]] std::vector<std::string> writing(const std::map<std::string, std::string>& entries) const;
  void clear();

 private:
  Database& database_;
  std::string owner_;  // As a literal.
};

}  // namespace tailrace::db

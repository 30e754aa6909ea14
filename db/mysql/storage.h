#pragma once

#include <map>
#include <string>

#include "db/mysql/database.h"

namespace tailrace::db::mysql {

// InnoDB gives a table, or a partition, a new id when it is truncated or rebuilt. These are the ids at one
// moment. Reading them needs PROCESS.
class StorageIds {
 public:
  StorageIds() = default;
  explicit StorageIds(Mysql& database);

  // A digest of the table's ids. Empty if it has none.
  [[nodiscard]] std::string of(Mysql& database, const TableName& table) const;

 private:
  std::map<std::string, std::string> ids_;  // By InnoDB's name for the table.
};

}  // namespace tailrace::db::mysql

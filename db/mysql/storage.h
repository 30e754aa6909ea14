#pragma once

#include <map>
#include <string>
#include <vector>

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
  // The id of each of its partitions, in ascending order.
  [[nodiscard]] std::vector<std::string> of_partitions(Mysql& database, const TableName& table) const;

 private:
  struct Part {
    std::string id;
    std::string row_versions;
  };

  [[nodiscard]] std::vector<Part> parts_of(Mysql& database, const TableName& table) const;

  std::map<std::string, std::vector<Part>> parts_;  // By InnoDB's name for the table.
};

}  // namespace tailrace::db::mysql

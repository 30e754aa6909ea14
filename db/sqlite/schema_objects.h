#pragma once

#include <map>
#include <optional>
#include <string>

#include "db/sqlite/database.h"

namespace tailrace::db::sqlite {

using SqlByName = std::map<std::string, std::string>;

// What sqlite_master says of one table.
struct TableObjects {
  std::string root_page;
  SqlByName definitions;  // The table and its triggers, apart from ours.
  SqlByName indexes;
  SqlByName ours;       // Its delta table, and the triggers that write to that.
  std::string changes;  // The mark of Activity::storage(), which is the same for all tables.
};

// Looks tables up in sqlite_master. That has no index, so each query reads all of it. Once several tables
// were looked up under one version of the schema, it is read whole, and answers until the version changes.
class SchemaObjects {
 public:
  explicit SchemaObjects(Sqlite& database) : database_(database) {}

  // Our objects are those whose names start with `delta`.
  [[nodiscard]] TableObjects of(const TableInfo& table, const std::string& delta);
  // The tables and triggers whose names start with the prefix, which is one of ours.
  [[nodiscard]] SqlByName named(const std::string& prefix);
  void forget();

 private:
  struct Listing {
    std::map<std::string, TableObjects> tables;  // By their names in lower case.
    SqlByName ours;
    std::string changes;
  };

  Listing list(const std::string& condition);

  Sqlite& database_;
  std::string version_;
  int lookups_ = 0;  // Under that version.
  std::optional<Listing> whole_;
};

}  // namespace tailrace::db::sqlite

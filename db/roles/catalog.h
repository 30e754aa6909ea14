#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "db/activity.h"
#include "db/foreign_keys.h"
#include "db/table_info.h"

namespace tailrace::db {

using TextRows = std::vector<std::vector<std::string>>;  // NULL reads as "".

// What a database tells of itself and of its tables. Nothing here changes it. Every engine has this role.
class Catalog {
 public:
  virtual ~Catalog() = default;

  virtual std::vector<ListedTable> list_tables() = 0;
  // Leaves out tables that do not exist.
  virtual std::vector<TableInfo> describe(const std::vector<TableName>& names) = 0;
  std::optional<TableInfo> find_table(const TableName& name);
  // The result of a SELECT, for Reading::reader(). It reads no row.
  virtual TableInfo describe_query(const std::string& sql);

  // The columns that a generated one may be computed from.
  virtual std::vector<std::string> generation_inputs(const TableInfo& table, const ColumnInfo& /*column*/) {
    return table.column_names();
  }

  // The foreign keys from a table, as describe() names it. Their columns keep their case, and their actions
  // are not read.
  virtual std::vector<ForeignKey> foreign_keys(const TableName& /*table*/) { return {}; }
  // The table's foreign keys, if their actions change its rows without firing a trigger or writing to the
  // log.
  virtual ForeignKeys silent_foreign_keys(const TableName& /*table*/) { return {}; }
  // Those of `tables` that may have any. It is much quicker than asking for each.
  virtual std::set<TableName> with_silent_foreign_keys(const std::vector<TableName>& /*tables*/) {
    return {};
  }

  // The same text for every spelling of one table in one database, whether or not it exists.
  virtual std::string identify(const TableName& name) = 0;
  // Tells this database from others, and outlasts a restart of its server.
  virtual std::string identity() { return identify({}); }
  // Whether its text is ordered as ours is, under Dialect::bytewise().
  virtual bool has_utf8() { return false; }
  // What the operator should know about using this database as a source; may be empty.
  virtual std::string source_advice() { return {}; }
  virtual std::unique_ptr<Activity> activity() = 0;

 protected:
  // Each row has a key's name, its parent's space and table, a column and the parent's column.
  [[nodiscard]] static std::vector<ForeignKey> group_foreign_keys(
      const std::vector<std::vector<std::string>>& rows);
};

}  // namespace tailrace::db

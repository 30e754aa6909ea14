#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "capture/binlog/layouts/layout.h"
#include "capture/binlog/log_event.h"

namespace tailrace::capture::binlog {

// One clause of an ALTER TABLE, or one column of a CREATE TABLE.
struct ColumnClause {
  enum class Action : std::uint8_t { kAdd, kChange, kRename, kDrop };

  Action action = Action::kAdd;
  std::string old_name;
  ColumnLayout column;          // Without a character set, it takes the table's.
  bool is_conditional = false;  // IF EXISTS, or IF NOT EXISTS.
  bool is_first = false;
  std::string after;
};

// What a logged statement does to the layout of one table.
struct Ddl {
  enum class Action : std::uint8_t {
    kAlter,  // Without clauses, it only gives the table a new time in the catalog.
    kCreate,
    kCopy,    // CREATE TABLE `table` LIKE `from`.
    kRename,  // From `from` to `table`.
    kForget,  // The table is dropped, or the statement was not understood.
  };

  Action action = Action::kAlter;
  TableName table;  // Without `table` it stands for a whole database.
  TableName from;
  std::vector<ColumnClause> clauses;
  std::optional<std::string> charset;       // The table's new default. Empty if it is unknown.
  std::optional<std::string> converted_to;  // The new one of all its text.
  bool is_conditional = false;              // IF NOT EXISTS.
  std::int64_t ended_at = 0;                // As Layout::changed_at.

  [[nodiscard]] bool concerns(const TableName& name) const;
};

using DdlByPosition = std::map<db::mysql::FilePosition, std::vector<Ddl>>;

// In the order in which they take effect. Empty for a statement that changes no table's definition.
[[nodiscard]] std::vector<Ddl> parse_ddl(std::string_view sql, std::string_view database, bool is_mariadb);
[[nodiscard]] std::vector<Ddl> ddl_of(const LogEvent& query_event, bool is_mariadb);

}  // namespace tailrace::capture::binlog

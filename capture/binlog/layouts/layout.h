#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "capture/binlog/table_map.h"
#include "db/mysql/log_position.h"
#include "model/schema.h"

namespace tailrace::capture::binlog {

// What a table map leaves out about a column, unless binlog_row_metadata is FULL.
struct ColumnLayout {
  std::string name;                // Empty for one that the catalog does not show to our user.
  std::optional<ColumnType> type;  // Both sizes of float count as kDouble.
  bool is_unsigned = false;
  std::string charset;              // "binary" for bytes. Empty if it has none, or if that is unknown.
  std::vector<std::string> labels;  // In UTF-8.

  [[nodiscard]] bool has_charset() const;

  static void fields(auto& self, auto& field) {
    field(1, self.name);
    field(2, self.type);
    field(3, self.is_unsigned);
    field(4, self.charset);
    field(5, self.labels);
  }
};

// The server gives a table a new id whenever it reads its definition. So within one file of the log, which no
// restart of the server interrupts, rows under the same id have the same definition.
struct LoggedTableId {
  std::string file;
  std::uint64_t number = 0;

  bool operator==(const LoggedTableId&) const = default;

  static void fields(auto& self, auto& field) {
    field(1, self.file);
    field(2, self.number);
  }
};

// A table's columns in the order in which its rows are logged.
struct Layout {
  std::vector<ColumnLayout> columns;  // Empty if they are unknown.
  std::string charset;                // Of a new column that names none. Empty if it is unknown.
  // The catalog's time for the table's last DDL statement is no later than this, unless one was not logged.
  // In seconds since 1970, by the server's clock.
  std::int64_t changed_at = 0;
  LoggedTableId confirmed_id;  // Rows under it are known to have this layout.

  // These two are not stored.
  LoggedTableId refused_id;
  db::mysql::FilePosition confirmed_until;  // The catalog has borne out the logged statements up to here.

  [[nodiscard]] bool is_known() const { return !columns.empty(); }
  // Whether every character set is known too.
  [[nodiscard]] bool is_complete() const;
  // Whether the columns that the catalog shows can be these.
  [[nodiscard]] bool agrees_with(const Layout& shown) const;
  // Adds what the log has left out. Returns false if the columns cannot be these. Any that follow the last of
  // these get a name that no column can have.
  [[nodiscard]] bool complete(std::vector<LoggedColumn>& logged) const;

  static void fields(auto& self, auto& field) {
    field(1, self.columns);
    field(2, self.charset);
    field(3, self.changed_at);
    field(4, self.confirmed_id);
  }
};

using Layouts = std::map<TableName, Layout>;

// The column that a type's name in lower case declares, before any attributes. It has no type if the name is
// unknown.
[[nodiscard]] ColumnLayout column_of_type(std::string_view name, bool is_mariadb);
// Of a character set or a collation, as the catalog spells it. Empty if that leaves it to a default.
[[nodiscard]] std::string charset_named(std::string_view name);

}  // namespace tailrace::capture::binlog

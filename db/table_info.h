#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/schema.h"

// What a database's catalog says, in the same terms for every engine.
namespace tailrace::db {

// The names of our own tables and triggers start with this.
constexpr std::string_view kOwnPrefix = "_tailrace_";

struct ListedTable {
  TableName name;
  bool in_default_space = true;
  bool ordinary = true;  // Wildcards take only these: no views, no partitions, nothing of ours.
};

struct ColumnInfo {
  std::string name;
  Type type;
  bool nullable = true;
  bool generated = false;

  // The engine's own numbers, where it has them.
  std::uint32_t number = 0;    // Differs once a column is dropped and added again.
  std::uint32_t type_id = 0;   // Of the declared type.
  std::uint32_t base_id = 0;   // Of the type under all domains.
  std::int32_t modifier = -1;  // The base type's length or precision.
  std::int32_t scale = -1;     // Of a number, where `modifier` does not hold it.
  std::string collation;       // Where it is no part of the type.
  std::string cast;            // The declared type without its length or precision.

  static void fields(auto& self, auto& field) {
    field(1, self.name);
    field(2, self.type);
    field(3, self.nullable);
    field(4, self.generated);
    field(5, self.number);
    field(6, self.type_id);
    field(7, self.base_id);
    field(8, self.modifier);
    field(9, self.scale);
    field(10, self.collation);
    field(11, self.cast);
  }
};

// A unique index over plain columns that covers every row.
struct UniqueKey {
  std::vector<std::string> columns;
  bool primary = false;
  bool deferrable = false;

  static void fields(auto& self, auto& field) {
    field(1, self.columns);
    field(2, self.primary);
    field(3, self.deferrable);
  }
};

enum class TableKind : std::uint8_t { kTable, kPartitioned, kView };

struct TableInfo {
  TableName name;
  bool in_default_space = true;
  TableKind kind = TableKind::kTable;
  std::uint32_t id = 0;
  std::uint64_t estimated_rows = 0;  // 0 if unknown.
  std::vector<ColumnInfo> columns;
  std::vector<UniqueKey> keys;          // The primary key comes first.
  std::vector<std::uint32_t> heir_ids;  // The inheriting tables whose rows count as its own.
  std::vector<std::string> partitions;  // Something that tells each apart from every other that it ever had.
  std::string query;                    // Set if it is the result of this SELECT, and has no name.

  [[nodiscard]] const ColumnInfo* column(std::string_view wanted) const;
  [[nodiscard]] std::vector<std::string> column_names() const;
  // For a reader of just these columns, which are all its key.
  [[nodiscard]] Schema schema_of(const std::vector<std::string>& names) const;
  [[nodiscard]] bool any_nullable(const std::vector<std::string>& names) const;
  // Whether an index keeps these columns unique; with `at_once`, also within a statement.
  [[nodiscard]] bool is_unique(const std::vector<std::string>& names, bool at_once) const;

  // Only its definition.
  static void fields(auto& self, auto& field) {
    field(1, self.id);
    field(2, self.kind);
    field(3, self.columns);
    field(4, self.keys);
  }
};

using TableSpan = std::span<const TableInfo* const>;

}  // namespace tailrace::db

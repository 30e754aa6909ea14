#pragma once

#include <compare>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/type.h"
#include "model/value.h"

namespace tailrace {

struct TableName {
  std::string space;  // The SQL schema. Empty where the engine has none, or for a target's default one.
  std::string table;

  [[nodiscard]] std::string text() const { return space.empty() ? table : space + "." + table; }
  bool operator==(const TableName&) const = default;
  bool operator<(const TableName& other) const {
    return space != other.space ? space < other.space : table < other.table;
  }

  static void fields(auto& self, auto& field) {
    field(1, self.space);
    field(2, self.table);
  }
};

struct Column {
  std::uint32_t id = 0;  // Stays the same through all versions of its table's schema.
  std::string name;
  Type type;
  std::optional<Type> wider;  // An earlier type, if the column was narrowed since.
  std::uint32_t number = 0;   // The source's own, where it has one.

  // These are set only in a transformed table.
  std::string copy_of;   // The source's column that it copies, if it does.
  std::string formula;   // Stands for the expression that derives it, if one does.
  std::string replaces;  // The source's column whose place it has, under whatever name.

  // What holds every value that the column ever had.
  [[nodiscard]] const Type& room() const { return wider ? *wider : type; }
  bool operator==(const Column&) const = default;

  static void fields(auto& self, auto& field) {
    field(1, self.id);
    field(2, self.name);
    field(3, self.type);
    field(4, self.wider);
    field(5, self.number);
    field(6, self.copy_of);
    field(7, self.formula);
    field(8, self.replaces);
  }
};

using SchemaId = std::uint32_t;
using TableId = std::uint32_t;

// One version of what is kept of a source table. It never changes once it is stored.
struct Schema {
  SchemaId id = 0;
  TableId table_id = 0;
  std::string engine;
  TableName name;
  bool in_default_space = true;
  std::vector<Column> columns;
  std::vector<std::size_t> key;       // Positions in `columns`. Only a reloaded table may have none.
  std::vector<std::size_t> compared;  // The positions that tell identical from changed, ascending.
  bool fingerprints = false;          // Whether the row index holds hashes in place of rows.
  bool emits_identical = false;
  // Made for rows that a log holds from before a migration. It is never a table's newest version, although
  // its id may be higher, and each of its columns is one of another version.
  bool is_interim = false;
  std::uint32_t source_id = 0;       // Of the table in the source, where it has one.
  std::uint32_t last_column_id = 0;  // That any version has used.

  std::string transform;  // Stands for its transform; empty if it has none.
  // Set if the key is computed. Reports then have the source's key, which has these columns.
  std::vector<std::string> source_key;
  // Set if its target has rows from elsewhere too. It is the value of the last column, which begins the key.
  std::string shard;

  [[nodiscard]] bool is_key(std::size_t position) const;
  [[nodiscard]] std::vector<std::string> column_names() const;
  [[nodiscard]] std::vector<std::string> key_names() const;
  // Null if this version has no such column.
  [[nodiscard]] const Column* column(std::uint32_t column_id) const;
  // The same for two versions of a table exactly if a row has the same key in both.
  [[nodiscard]] std::string key_signature() const;
  // The values of `row` that are compared. The result borrows the row or `scratch`.
  [[nodiscard]] std::string_view compared_part(std::string_view row, std::string& scratch) const;
  // For messages: `id = 7, region = 'eu'`.
  [[nodiscard]] std::string describe_key(std::string_view encoded_key) const;
  // The same for the key of a report.
  [[nodiscard]] std::string describe_reported_key(std::string_view encoded_key) const;

  // What digests of a version are made from. Those are stored, so it must stay the same in every release,
  // whatever fields a version gains.
  [[nodiscard]] std::string signature() const;

  [[nodiscard]] std::string encode() const;
  static Schema decode(std::string_view bytes);

  bool operator==(const Schema&) const = default;

  static void fields(auto& self, auto& field) {
    field(1, self.id);
    field(2, self.table_id);
    field(3, self.engine);
    field(4, self.name);
    field(5, self.in_default_space);
    field(6, self.columns);
    field(7, self.key);
    field(8, self.compared);
    field(9, self.fingerprints);
    field(10, self.emits_identical);
    field(11, self.is_interim);
    field(12, self.source_id);
    field(13, self.last_column_id);
    field(14, self.transform);
    field(15, self.source_key);
    field(16, self.shard);
  }
};

using SchemaPtr = std::shared_ptr<const Schema>;

}  // namespace tailrace

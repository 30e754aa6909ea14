#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "stream/catalog/catalog.h"

namespace tailrace::stream {

// A column whose values were stored, and which is now excluded or replaced by a derived one. A column that
// the source has merely dropped is not hidden. One that it drops while it is hidden stays so.
struct HiddenColumn {
  std::uint32_t id = 0;
  std::string name;          // In the source, as last known.
  std::string mask;          // The derivation_of() the column that has its id now. Empty if none has.
  bool was_clear = true;     // False if all that is hidden are the values of an earlier mask.
  bool is_confirmed = true;  // False while only the configuration says so, and the source was not asked.
  Seq hidden_at = 0;         // Up to this event, a `before` may hold a clear value in any version.
  SchemaId lifted_at = 0;    // If it is hidden no more: the last version whose values were withheld.

  // Whether this column of some version holds the values that are hidden.
  [[nodiscard]] bool is_shown_by(const Column& column) const;
  bool operator==(const HiddenColumn&) const = default;

  static void fields(auto& self, auto& field) {
    field(1, self.id);
    field(2, self.name);
    field(3, self.mask);
    field(4, self.was_clear);
    field(5, self.hidden_at);
    field(6, self.lifted_at);
  }
};

// Tells apart the ways in which a column gets its values. Empty if they are its source column's own.
[[nodiscard]] std::string derivation_of(const Column& column);

// A table of the source with all its columns, as it was when capture last accepted it.
struct SourceTable {
  struct Column {
    std::string name;
    std::uint32_t number = 0;
    Kind kind = Kind::kOther;
    std::string declared;
    bool is_hidden = false;
    std::set<std::string> former_names;  // Those that it may have had, where renames are not certain.

    bool operator==(const Column&) const = default;

    static void fields(auto& self, auto& field) {
      field(1, self.name);
      field(2, self.number);
      field(3, self.kind);
      field(4, self.declared);
      field(5, self.is_hidden);
      field(6, self.former_names);
    }
  };

  TableName name;
  std::uint32_t id = 0;
  std::vector<Column> columns;

  [[nodiscard]] const Column* column(std::string_view wanted) const;
  [[nodiscard]] bool hides_any() const;
  bool operator==(const SourceTable&) const = default;

  static void fields(auto& self, auto& field) {
    field(1, self.name);
    field(2, self.id);
    field(3, self.columns);
  }
};

// What is hidden in the tables of one source. The log and the row index consult it, so their readers get NULL
// for a hidden value. Any thread may call.
class HiddenColumns {
 public:
  HiddenColumns(Store& store, const Catalog& catalog);

  [[nodiscard]] std::vector<HiddenColumn> of(TableId table) const;
  // Whether `version` has the column, with the values that are hidden now.
  [[nodiscard]] bool shows(const Schema& version, std::uint32_t column_id) const;
  // Whether the configuration hides a column that the table's newest version still shows. Sinks leave such a
  // table alone: the configuration may be a mistake, and no scan is sure to replace what is withheld.
  [[nodiscard]] bool awaits_capture(TableId table) const;
  // Whether that is so for any table that is not retired.
  [[nodiscard]] bool awaits_capture() const;
  // Grows with every change to what of() returns.
  [[nodiscard]] std::uint64_t version() const { return version_; }

  // Also those that are hidden no more.
  [[nodiscard]] std::vector<HiddenColumn> with_lifted(TableId table) const;
  // True if no column was ever hidden.
  [[nodiscard]] bool is_empty() const { return version_ == 0; }
  // Durably, if all are confirmed. Else it lasts until the stream is closed.
  void set(TableId table, std::vector<HiddenColumn> columns);

  // The table's versions, in the order in which they were stored.
  [[nodiscard]] std::vector<SchemaPtr> versions(TableId table) const;
  [[nodiscard]] const Catalog& catalog() const { return catalog_; }

  [[nodiscard]] std::optional<SourceTable> source_table(const TableName& name) const;
  [[nodiscard]] std::vector<SourceTable> source_tables() const;
  // All or none, and durably.
  void remember(const std::vector<SourceTable>& tables);

 private:
  Store& store_;
  const Catalog& catalog_;
  mutable std::mutex mutex_;
  std::map<TableId, std::vector<HiddenColumn>> tables_;
  mutable std::map<TableId, std::vector<SchemaPtr>> versions_;
  mutable SchemaId last_listed_ = 0;
  std::atomic<std::uint64_t> version_ = 0;
};

}  // namespace tailrace::stream

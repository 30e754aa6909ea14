#pragma once

#include <optional>
#include <string>
#include <vector>

#include "db/database.h"
#include "sinks/delivery/target_state.h"
#include "sinks/hiding/hiding_progress.h"
#include "sinks/sql/shape.h"
#include "sinks/sql/sql_sink.h"

namespace tailrace::sinks {

// A column of a target in which clear values of a hidden column may lie.
struct ClearColumn {
  std::string name;
  std::uint32_t id = 0;     // 0 if it is not known.
  bool is_current = false;  // It was written up to the hiding, so its current rows have the source's values.
  bool is_key = false;      // Its values leave only with their rows.
  bool is_rewritten = false;  // The newest version writes other values into it.
  bool is_uncertain = false;  // Its values may also be masked ones, or the target's own.
  // Set if it has masked values too: a condition on the load mode's columns for the rows with clear ones.
  std::optional<std::string> clear_rows;
};

// Current rows are those that the source has now. The others are past versions, deleted rows and events.
enum class Extent : std::uint8_t { kCurrent, kOthers, kAll };

// Finds and erases clear values in one SQL target, and among shards only in the table's own rows. It borrows
// its arguments.
class ClearValues {
 public:
  // The spec has the newest version, which the target need not fit yet. `stream` is null if there is none.
  ClearValues(SqlSink& sink, const TargetSpec& spec, const stream::Stream* stream);

  // Null if the target is missing.
  [[nodiscard]] const db::TableInfo* table() const { return table_ ? &*table_ : nullptr; }
  [[nodiscard]] const ColumnNames& names() const { return names_; }
  // As it is stored in the sink.
  [[nodiscard]] const TargetState& state() const { return state_; }

  // `recorded` is the column's entry in the HidingProgress, or null.
  [[nodiscard]] std::vector<ClearColumn> find(const TracedColumn& traced,
                                              const HidingProgress::Entry* recorded) const;
  // These two pass over NULL.
  [[nodiscard]] bool has(const ClearColumn& column, Extent rows) const;
  [[nodiscard]] std::uint64_t count(const ClearColumn& column, Extent rows) const;
  [[nodiscard]] std::uint64_t count_current_rows() const;
  // For a HidingProgress, as long as no masked value has been written.
  [[nodiscard]] std::string last_row() const;

  // Whether the row index tells in which current rows we have written the column.
  [[nodiscard]] bool can_find_by_key(const ClearColumn& column) const;
  // Whether erase_own() can tell our rows with clear values from those that others have written.
  [[nodiscard]] bool can_erase_own(const ClearColumn& column) const;

  // Outside a transaction, and before the following, which all begin the sink's transaction.
  void allow_null(const ClearColumn& column);
  void erase(const ClearColumn& column, Extent rows);
  // Only in past rows, and in current ones whose keys the source has, or had at a retained delete.
  void erase_own(const ClearColumn& column, const std::stop_token& stop);
  // Only in current rows whose keys the source has. It needs can_find_by_key(), as the next does.
  void erase_indexed(const ClearColumn& column, const std::stop_token& stop);
  // In a soft_delete target: marks the rows that the events after `after` delete, ahead of those events.
  void mark_deleted_rows(Seq after, const std::stop_token& stop);

 private:
  // `traced` has the target's names.
  [[nodiscard]] std::optional<ClearColumn> judge(const std::string& name, const TracedColumn& traced,
                                                 const HidingProgress::Entry* recorded) const;
  [[nodiscard]] bool is_key(const std::string& name) const;
  [[nodiscard]] bool narrow_to_clear_rows(ClearColumn& column, const TracedColumn& traced,
                                          const HidingProgress::Entry* recorded) const;
  [[nodiscard]] std::string current_rows() const;
  [[nodiscard]] std::string own_rows() const;
  [[nodiscard]] std::string extent_of(const ClearColumn& column, Extent rows) const;
  [[nodiscard]] std::string condition(const ClearColumn& column, Extent rows) const;
  [[nodiscard]] std::string select(std::string_view what, const std::string& where) const;
  [[nodiscard]] std::unique_ptr<db::TableWriter> writer(const Schema& keyed, const std::string& column) const;
  [[nodiscard]] const Schema* indexed_version() const;
  // Visits the retained deletes and resets that have the target's key.
  void each_end(Seq after, const std::function<void(const Event&)>& visit) const;
  void erase_by_key(const ClearColumn& column, bool takes_deleted, const std::stop_token& stop);
  void stamp_all(const std::string& column, const Value& value, const std::string& where);

  SqlSink& sink_;
  db::Database& database_;
  const TargetSpec& spec_;
  const stream::Stream* stream_;
  TargetState state_;
  SchemaPtr prepared_;
  std::optional<db::TableInfo> table_;
  Shape shape_;
  ColumnNames names_;
  Schema newest_;  // With the target's names.
};

// The version for which the spec's target was last prepared. Null if this stream does not know it.
[[nodiscard]] SchemaPtr prepared_version(const TargetState& stored, const TargetSpec& spec,
                                         const stream::Stream* stream);

// Whether the target may hold rows of others that nothing but their keys tells from ours.
[[nodiscard]] inline bool may_have_foreign_rows(const Route& route, const TargetSpec& spec) {
  return route.keeps_other_rows() && spec.schema->shard.empty();
}

// Whether any stored version of the table has the column in the clear.
[[nodiscard]] bool was_ever_clear(const TracedColumn& traced, TableId table, const stream::Stream* stream);

}  // namespace tailrace::sinks

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "db/database.h"
#include "sinks/hiding/hiding_note.h"
#include "sinks/record.h"
#include "sinks/shape.h"

namespace tailrace::sinks {

// A column of a target in which clear values of a hidden column may lie.
struct ClearColumn {
  std::string name;
  std::uint32_t id = 0;     // 0 if it is not known.
  bool is_current = false;  // It was written up to the hiding, so its current rows have the source's values.
  bool is_key = false;      // Its values leave only with their rows.
  bool is_rewritten = false;  // The newest version writes other values into it.
  bool is_uncertain = false;  // Its values may also be masked ones, or the target's own.
  // Set if it has masked values too: a condition for the rows that have clear ones, with the table as `t`.
  std::optional<std::string> clear_rows;
};

// Current rows are those that the source has now. The others are past versions, deleted rows and events.
enum class Extent : std::uint8_t { kCurrent, kOthers, kAll };

// Finds and erases clear values in one SQL target, and among shards only in the table's own rows. It borrows
// its arguments.
class ClearValues {
 public:
  // The task has the newest version, which the target need not fit yet. `stream` is null if there is none.
  ClearValues(Sink& sink, const Task& task, const stream::Stream* stream);

  // Null if the target is missing.
  [[nodiscard]] const db::TableInfo* table() const { return table_ ? &*table_ : nullptr; }
  // As it is stored in the sink.
  [[nodiscard]] const Record& record() const { return record_; }

  // `noted` is the column's entry in the HidingNote, or null.
  [[nodiscard]] std::vector<ClearColumn> find(const TracedColumn& traced,
                                              const HidingNote::Entry* noted) const;
  // These two pass over NULL.
  [[nodiscard]] bool has(const ClearColumn& column, Extent rows) const;
  [[nodiscard]] std::uint64_t count(const ClearColumn& column, Extent rows) const;
  [[nodiscard]] std::uint64_t count_current_rows() const;
  // For a HidingNote, as long as no masked value has been written.
  [[nodiscard]] std::string last_row() const;

  // Outside a transaction, and before the following.
  void allow_null(const ClearColumn& column);
  // These two begin the sink's transaction.
  void erase(const ClearColumn& column, Extent rows);
  // Only in the current rows whose keys the row index has.
  void erase_indexed(const ClearColumn& column, const std::stop_token& stop);

 private:
  [[nodiscard]] std::optional<ClearColumn> judge(const std::string& name, const TracedColumn& traced,
                                                 const HidingNote::Entry* noted) const;
  [[nodiscard]] bool is_key(const std::string& name) const;
  [[nodiscard]] bool narrow_to_clear_rows(ClearColumn& column, const TracedColumn& traced,
                                          const HidingNote::Entry* noted) const;
  [[nodiscard]] std::string current_rows() const;
  [[nodiscard]] std::string own_rows() const;
  [[nodiscard]] std::string condition(const ClearColumn& column, Extent rows) const;
  [[nodiscard]] std::string select(std::string_view what, const std::string& where) const;
  [[nodiscard]] std::unique_ptr<db::TableWriter> writer(Schema key, const ClearColumn& column) const;

  Sink& sink_;
  db::Database& database_;
  const Task& task_;
  const stream::Stream* stream_;
  Record record_;
  SchemaPtr prepared_;
  std::optional<db::TableInfo> table_;
  Shape shape_;
};

// The version for which the task's target was last prepared. Null if this stream does not know it.
[[nodiscard]] SchemaPtr prepared_version(const Record& stored, const Task& task,
                                         const stream::Stream* stream);

// Whether any stored version of the table has the column in the clear.
[[nodiscard]] bool was_ever_clear(const TracedColumn& traced, TableId table, const stream::Stream* stream);

}  // namespace tailrace::sinks

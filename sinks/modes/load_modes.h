#pragma once

#include <functional>
#include <memory_resource>
#include <optional>
#include <set>
#include <vector>

#include "db/database.h"
#include "model/row.h"
#include "sinks/modes/column_masks.h"
#include "sinks/modes/table_batch.h"

// The load modes, as functions from a table's events to changes of its target's rows. They touch no target.
namespace tailrace::sinks {

// Makes the target's rows from those of events. Their bytes last as long as `arena`.
class RowBuilder {
 public:
  // Appends the target's values for a row. Without one, rows are written as they are.
  using MapColumns = std::function<void(std::string_view row, std::string& out)>;

  explicit RowBuilder(std::pmr::memory_resource& arena, MapColumns map = {})
      : arena_(arena), map_(std::move(map)) {}

  // The row, and then the values of the mode's own columns.
  std::string_view row(std::string_view values, std::initializer_list<Value> own = {});
  // A key or a row with `count` times the value behind it.
  std::string_view extend(std::string_view bytes, const Value& value, std::size_t count = 1);

 private:
  std::string_view keep_scratch();

  std::pmr::memory_resource& arena_;
  MapColumns map_;
  std::string scratch_;
};

// What a batch does to a target, to be applied in the order of the members. It borrows the events.
struct RowChanges {
  using Changes = std::vector<db::Change>;

  bool clears = false;                // Every row is deleted.
  std::optional<Instant> all_end_at;  // Every current row gets this in its end column.
  Changes removed;
  Changes ended;      // Each row is a key, and the time for the end column of its current row.
  Changes returning;  // Keys that may have had another row, whose other columns are to become NULL.
  // These three are upserts. The first go first, or the old spelling of a key could overwrite the new one.
  Changes gone;
  Changes changed;
  Changes added;  // The target probably lacks them.
};

// With `has_other_columns`, the target has columns that the batch does not write. A key that comes back is a
// new row, and must not inherit the old one's values there. `masks`, if set, is told of each row in
// `changed`.
[[nodiscard]] RowChanges upsert_changes(const TableBatch& batch, bool has_other_columns, RowBuilder& rows,
                                        ColumnMasks* masks = nullptr);
// Each row ends in _deleted_at.
[[nodiscard]] RowChanges soft_delete_changes(const TableBatch& batch, bool has_other_columns,
                                             RowBuilder& rows, ColumnMasks* masks = nullptr);

// These two leave out the events that are `present` in the target.
// Each row ends in _seq, _valid_from and _valid_to. A history's times never run backwards, which a scan's
// beside a commit's could: `latest` is the last one, and is moved on.
[[nodiscard]] RowChanges history_changes(const TableBatch& batch, Pass pass, const std::set<Seq>& present,
                                         Instant& latest, RowBuilder& rows);
// Each row ends in _seq and _label.
[[nodiscard]] RowChanges append_changes(const TableBatch& batch, const std::set<Seq>& present,
                                        RowBuilder& rows);

[[nodiscard]] inline Value instant_value(Instant time) { return Value::of(Kind::kTimestampTz, time); }

}  // namespace tailrace::sinks

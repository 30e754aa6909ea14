#pragma once

#include <memory>
#include <set>
#include <string_view>

#include "sinks/modes/load_modes.h"
#include "sinks/sql/collisions.h"
#include "sinks/sql/column_map.h"
#include "sinks/sql/key_kinds.h"
#include "sinks/sql/shape.h"
#include "sinks/sql/stale_rows.h"
#include "sinks/sql/values/row_values.h"
#include "sinks/sql/write_steps.h"

// The load modes in a SQL table: its columns, and the statements for their changes.
namespace tailrace::sinks {

constexpr std::string_view kDeletedAt = "_deleted_at";
constexpr std::string_view kSeq = "_seq";
constexpr std::string_view kValidTo = "_valid_to";

// The columns and the key of a target: those of `schema`, as wide as they ever were, and those of the mode.
// Throws if the two do not go together.
[[nodiscard]] Schema lay_out(const Schema& schema, Load load, const db::Engine& engine);

// The column that is NULL in the rows which the source has now. Empty if all rows are such.
[[nodiscard]] std::string_view end_column(Load load);

// A condition for the rows of `table` that are the schema's. Empty if all are.
[[nodiscard]] std::string shard_condition(const db::Database& database, const db::TableInfo& table,
                                          const Schema& schema);

// Throws if the target computes a column by which its rows are found, or one of the mode's.
void check_generated(const db::TableInfo& table, const Schema& schema, const Schema& layout);

// Writes the events of one version of a table.
class VersionWriter {
 public:
  // `layout` is that of `version`. It may differ from the newest, which `table` and `shape` fit. Without
  // `stale_rows`, every update assigns all columns.
  VersionWriter(const Route& route, Sink& sink, db::Database& database, const db::TableInfo& table,
                const Shape& shape, const Schema& version, const Schema& layout, Load load,
                Collisions& collisions, StaleRows* stale_rows);

  // `latest` is as for history_changes(). With `may_mask`, the target has had each event before the batch
  // and none after it, so an update need only assign the columns that have changed.
  void plan(const TableBatch& table_batch, Pass pass, bool may_mask, Instant& latest, WriteSteps& steps);

 private:
  using Changes = std::vector<db::Change>;

  void find_dropped(const db::TableInfo& table, const Shape& shape);
  RowChanges versions_for(const TableBatch& table_batch, Pass pass, Instant& latest, RowBuilder& rows,
                          WriteSteps& steps);
  RowChanges current_rows_for(const TableBatch& table_batch, bool may_mask, RowBuilder& rows,
                              WriteSteps& steps);
  void end_outlived_versions(const TableBatch& table_batch, RowBuilder& rows, WriteSteps& steps);
  void clear_rows();
  std::set<Seq> present(const TableBatch& table_batch, Pass pass, std::string_view condition = "true");
  void add_upserts(Changes changes, bool probably_new, WriteSteps& steps);
  void add_ends(db::TableWriter& writer, Changes changes, std::optional<Seq> below, WriteSteps& steps);

  db::Database& database_;
  const Schema& version_;
  Load load_;
  Collisions& collisions_;
  StaleRows* stale_rows_;
  std::string target_;
  std::string ours_;  // The shard_condition().
  ColumnMap columns_;
  MaskLayout mask_layout_;
  RowValues values_;
  KeyKinds key_kinds_;
  bool leaves_columns_out_;  // The target has some that this version does not write.
  Collisions::Outlet outlet_;
  std::unique_ptr<db::TableWriter> key_ends_;  // These two set the end column.
  std::unique_ptr<db::TableWriter> all_ends_;
  std::unique_ptr<db::TableWriter> dropped_;  // Sets the columns that were once loaded, and are not now.
  std::size_t dropped_count_ = 0;
};

}  // namespace tailrace::sinks

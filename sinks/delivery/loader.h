#pragma once

#include <map>
#include <memory>
#include <optional>

#include "sinks/backfill/backfill_source.h"
#include "sinks/delivery/held_tables.h"
#include "sinks/delivery/row_census.h"
#include "sinks/delivery/target_claims.h"
#include "sinks/delivery/transaction_runs.h"
#include "sinks/hiding/hiding_waits.h"
#include "sinks/quarantine/quarantining_writer.h"
#include "sinks/replaced_values.h"

namespace tailrace::sinks {

// Moves the events of one stream into one sink, in runs of whole transactions, and backfills the targets that
// events cannot complete. One thread drives it.
// After an exception, make a new one: it goes on from the sink's own offset.
class Loader {
 public:
  // A sink without an offset starts after the event `joins_at`, unless it keeps events and all are retained.
  Loader(const Route& route, stream::Stream& stream, TargetClaims& claims, Seq joins_at);

  // Follows the catalog, and commits a run of events or backfills some targets. Returns false if there was
  // nothing to do.
  bool load_some();
  // Compares the table's target with the row index, and writes the differences. Capture must be at rest.
  void mend(const TableName& table);
  // No more events will come. None is left to gather, tables that an error holds are tried again at once, and
  // the targets are checked for lost rows as soon as the sink has caught up.
  void finish();
  // Returns when load_some() may have something to do, or after `longest`.
  void wait_for_work(Duration longest) const;

  // Every table that is not held has its events up to here.
  [[nodiscard]] Seq loaded() const { return loaded_; }
  // Their errors have been logged.
  [[nodiscard]] std::map<TableId, HeldTable> holds() const { return holds_.list(); }

  // The events that were committed since the last call.
  LabelCounts take_counts() { return writer_.take_counts(); }
  ReplacedValues take_replaced();

 private:
  StreamOffset open(Seq joins_at);
  bool step();
  void review();
  bool count_rows();
  void prepare_tables();
  [[nodiscard]] bool is_over(TableId table) const;
  void prepare(const Schema& schema, const config::Options& table);
  void follow_version(AssessedTable& assessed);
  void save(const AssessedTable& assessed);
  bool backfill_targets();
  void backfill_target(TableId table, const stream::Snapshot& snapshot, Instant time);
  std::unique_ptr<BackfillSource> backfill_source_for(const AssessedTable& assessed,
                                                      const stream::Snapshot& snapshot);
  // The head up to which events are left to gather, as the sink has asked.
  [[nodiscard]] Seq gathers_until() const;
  void load_run(Seq whole);
  // Stores where the range's first run ends, if the sink needs the same batches on a retry.
  EventRange fixed(EventRange range);
  bool catch_up_a_table();

  // Runs `transaction`, which ends in a commit. If a rejected row may go into quarantine, or a later
  // event may mend it, it runs it again, sifting.
  void attempt(const std::function<void(bool sifts)>& transaction, bool has_later_events = true);
  // Runs `work`. If it fails for one table, that is held unless on_error says to stop.
  void holding_on_error(const std::function<void()>& work);
  // Runs `work`, which looks at a table's target or changes its shape. If it fails, the table is held
  // whatever on_error says. Returns whether it has succeeded.
  bool for_table_or_hold(const Schema& schema, const std::function<void()>& work);
  void hold(const TableError& error, Clock::time_point began, bool needs_event = false);
  // Gives the table a cursor of its own. It takes no event until it is prepared again.
  void suspend(TableId table);
  void give_cursor(TableId table);
  void roll_back();
  // Commits the table's new target state, with whatever was written.
  void commit(AssessedTable& assessed, const TargetState& state);
  void commit(Seq seq);

  Route route_;
  stream::Stream& stream_;
  TargetClaims& claims_;
  std::string on_error_;
  std::unique_ptr<Sink> sink_;
  TableCatalog* target_catalog_;  // Null if the sink has none.
  StreamOffset offset_;
  Seq loaded_;
  Seq furthest_;
  std::map<TableId, AssessedTable> tables_;
  QuarantiningWriter writer_;
  TransactionRuns runs_;
  HeldTables holds_;
  HidingWaits hiding_;
  RowCensus census_;
  std::uint64_t catalog_version_ = 0;
  Clock::time_point review_at_;
  Clock::time_point flush_at_;
  bool is_finishing_ = false;
};

}  // namespace tailrace::sinks

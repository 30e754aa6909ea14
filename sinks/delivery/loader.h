#pragma once

#include <map>

#include "sinks/delivery/sink_session.h"
#include "sinks/delivery/target_backfiller.h"
#include "sinks/delivery/target_preparer.h"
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
  [[nodiscard]] Seq loaded() const { return session_.loaded(); }
  // Their errors have been logged.
  [[nodiscard]] std::map<TableId, HeldTable> holds() const { return session_.holds().list(); }

  // The events that were committed since the last call.
  LabelCounts take_counts() { return session_.writer().take_counts(); }
  ReplacedValues take_replaced();

 private:
  bool step();
  // Returns whether there are any.
  bool hold_all(const std::vector<TableError>& errors);
  void review();
  bool count_rows();
  bool backfill_targets();
  // The head up to which events are left to gather, as the sink has asked.
  [[nodiscard]] Seq gathers_until() const;
  void load_run(Seq whole);
  // Stores where the range's first run ends, if the sink needs the same batches on a retry.
  EventRange fixed(EventRange range);
  bool catch_up_a_table();

  Route route_;
  stream::Stream& stream_;
  SinkSession session_;
  TargetPreparer preparer_;
  TargetBackfiller backfiller_;
  Clock::time_point review_at_;
  Clock::time_point flush_at_;
  bool is_finishing_ = false;
};

}  // namespace tailrace::sinks

#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>

#include "sinks/bulk/deferred_keys.h"
#include "sinks/delivery/held_tables.h"
#include "sinks/delivery/row_census.h"
#include "sinks/delivery/transaction_runs.h"
#include "sinks/quarantine/quarantining_writer.h"

namespace tailrace::sinks {

// An open sink, with its offset and the tables that take events. Every commit and rollback of a loader goes
// through here, which keeps what is in memory equal to what the sink has stored. So does the decision whether
// an error holds one table or stops all.
class SinkSession {
 public:
  // A sink without an offset starts after the event `joins_at`, unless it keeps events and all are retained.
  SinkSession(const Route& route, stream::Stream& stream, Seq joins_at);

  [[nodiscard]] Sink& sink() const { return *sink_; }
  [[nodiscard]] QuarantiningWriter& writer() { return writer_; }
  [[nodiscard]] TransactionRuns& runs() { return runs_; }
  [[nodiscard]] RowCensus& census() { return census_; }
  [[nodiscard]] DeferredKeys& keys() { return keys_; }
  [[nodiscard]] HeldTables& holds() { return holds_; }
  [[nodiscard]] const HeldTables& holds() const { return holds_; }
  // Those that are prepared.
  [[nodiscard]] std::map<TableId, AssessedTable>& tables() { return tables_; }
  // It includes each of them that wants a backfill.
  [[nodiscard]] const std::set<TableId>& backfill_candidates() const { return backfill_candidates_; }

  [[nodiscard]] const StreamOffset& offset() const { return offset_; }
  // Every table that is not held has its events up to here.
  [[nodiscard]] Seq loaded() const { return offset_.seq; }
  // Where the sink stood before it was rewound, if that is further.
  [[nodiscard]] Seq furthest() const { return furthest_; }
  [[nodiscard]] bool is_replaying() const { return loaded() < furthest_; }
  // The stream's head when the sink was first opened.
  [[nodiscard]] Seq joined_at() const;

  // Commits what was written, with the metadata.
  void commit(Seq seq);
  void commit() { commit(loaded()); }
  // The same with the table's new target state.
  void commit(AssessedTable& assessed, const TargetState& state);
  // Commits the table's target state, if it has changed.
  void save(const AssessedTable& assessed);
  // The state is stored now.
  void track(const TargetState& state);
  void roll_back();

  // Runs `transaction`, which ends in a commit. If a rejected row may go into quarantine, or a later
  // event may mend it, it runs it again, sifting.
  void attempt(const std::function<void(bool sifts)>& transaction, bool has_later_events = true);
  // Runs `work`. If it fails for one table, that is held unless on_error says to stop.
  void holding_on_error(const std::function<void()>& work);
  // Runs `work`, which looks at a table's target or changes its shape. If it fails, the table is held
  // whatever on_error says. Returns whether it has succeeded.
  bool for_table_or_hold(const Schema& schema, const std::function<void()>& work);
  // Whether nothing can be done after this error without a new connection.
  [[nodiscard]] bool is_cut_off_by(const Error& error);
  void hold(const TableError& error, Clock::time_point began, bool needs_event = false);
  // Gives the table a cursor of its own. It takes no event until it is prepared again.
  void suspend(TableId table);
  void give_cursor(TableId table);

 private:
  StreamOffset open(Seq joins_at);

  Route route_;
  stream::Stream& stream_;
  std::string on_error_;
  std::unique_ptr<Sink> sink_;
  StreamOffset offset_;
  Seq furthest_;
  std::map<TableId, AssessedTable> tables_;
  std::set<TableId> backfill_candidates_;
  DeferredKeys keys_;
  QuarantiningWriter writer_;
  TransactionRuns runs_;
  HeldTables holds_;
  RowCensus census_;
};

}  // namespace tailrace::sinks

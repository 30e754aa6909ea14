#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "base/system.h"
#include "sinks/delivery/target_state.h"

namespace tailrace::sinks {

// Notices a target that somebody has emptied, or has dropped and made again.
//
// An emptied target need not be empty by the time we look, since new events keep coming. So the sink stores
// where each table stood at its last count. A target has been emptied if it has no more rows than were
// written since, and fewer than it should have. A count reads no more rows than were written, and comes at
// the start, at the end of a single run, and every few seconds between.
class RowCensus {
 public:
  // It borrows its arguments.
  RowCensus(const Route& route, Sink& sink, const stream::Stream& stream,
            const std::map<TableId, AssessedTable>& tables);

  // Chooses the tables to count once the sink stands at `whole`, which was the log's head a moment ago.
  void plan(Seq whole);
  [[nodiscard]] bool has_plan() const { return !planned_.empty(); }

  struct Result {
    std::vector<TableId> emptied;
    std::vector<TableId> unreadable;  // Their targets have to be inspected again.
    bool has_metadata = false;        // The caller commits them.
  };
  // Outside a transaction.
  Result count();

  // The next plan takes all tables.
  void make_due() { is_due_ = true; }
  // The target has just been prepared.
  void watch(const AssessedTable& assessed);
  // In the transaction of a backfill, which has brought the target to `state`.
  void record_backfill(const AssessedTable& assessed, const stream::TableState& state, Seq seq);

  // A row of the table is left out of its target, which is no sign that it was emptied.
  static void count_rejection(Sink& sink, const TargetSpec& spec);

 private:
  struct Baseline;
  struct Count;

  std::vector<Count> take_planned();
  void leave_out_locked(std::vector<Count>& counts);
  // Counts the targets for which `query` gives something, all at once.
  void ask(std::vector<Count>& counts, const std::function<std::optional<RowCount>(const Count&)>& query,
           const std::function<void(Count&, std::uint64_t found, const RowCount&)>& use);
  void find_emptied(std::vector<Count>& counts);
  // Returns whether that changes the metadata.
  bool record(Count& count);

  const Route& route_;
  Sink& sink_;
  ReadBack* reader_;  // Null if there is nothing to count.
  const stream::Stream& stream_;
  const std::map<TableId, AssessedTable>& tables_;
  std::map<TableId, stream::TableState> planned_;
  std::set<TableId> without_rows_;  // They are counted as soon as they get some.
  std::set<TableId> found_empty_;   // When they were prepared.
  bool is_due_ = true;
  Clock::time_point next_at_;
  Clock::time_point next_long_count_at_;
};

}  // namespace tailrace::sinks

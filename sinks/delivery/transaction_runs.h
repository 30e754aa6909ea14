#pragma once

#include <deque>
#include <map>
#include <set>

#include "sinks/quarantine/quarantining_writer.h"

namespace tailrace::sinks {

// The events after `after` and up to `until`, for every table that is not held or for one that is.
struct EventRange {
  Seq after = 0;
  Seq until = 0;
  Pass pass = Pass::kFirst;
  TableId only = 0;
  Seq fixed_end = 0;  // If it is set, the first run ends here. Only a rejected row takes it further.
};

// Cuts the log into runs of whole transactions, and gives the quarantining writer those events that their
// targets take. It borrows all of its arguments.
class TransactionRuns {
 public:
  TransactionRuns(const Route& route, Sink& sink, const stream::Stream& stream,
                  const std::map<TableId, AssessedTable>& tables, QuarantiningWriter& writer)
      : route_(route), sink_(sink), stream_(stream), tables_(tables), writer_(writer) {}

  // Where the range's first run would end.
  [[nodiscard]] Seq end_of_run(const EventRange& range) const;
  // Writes the range's first run, without flushing. Returns how far it has come.
  Seq write(const EventRange& range, bool sifts);

  // Comes after any change to the assessed tables.
  void reread_tables() {
    takes_after_.clear();
    state_names_.clear();
  }
  void roll_back() {
    met_.clear();
    reread_tables();
  }

 private:
  [[nodiscard]] bool is_enough(Seq events, std::size_t bytes) const;
  void hand_over(const std::deque<stream::Segment>& segments, Seq after, const EventRange& range, bool sifts);
  void pass_other_targets(TableId table, const AssessedTable* assessed);
  Seq takes_after(const Schema& version, const EventRange& range);
  bool takes(const Schema& version, const Event& event, Pass pass);

  const Route& route_;
  Sink& sink_;
  const stream::Stream& stream_;
  const std::map<TableId, AssessedTable>& tables_;
  QuarantiningWriter& writer_;
  std::set<TableId> met_;        // Those of which an event has come by.
  std::set<TableId> was_reset_;  // Likewise, of a reset.
  std::map<SchemaId, Seq> takes_after_;
  std::multimap<TableId, std::string> state_names_;  // Empty until they are needed.
  std::vector<Delivery> deliveries_;
};

}  // namespace tailrace::sinks

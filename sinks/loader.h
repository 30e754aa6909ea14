#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>

#include "sinks/claims.h"
#include "sinks/record.h"
#include "stream/snapshot.h"

namespace tailrace::sinks {

// Moves the events of one stream into one sink, in runs of whole transactions, and fills the targets that
// events cannot complete. One thread drives it.
// After an exception, make a new one: it goes on from the sink's own mark.
class Loader {
 public:
  // A sink without a mark starts after the event `joins_at`, unless it keeps events and all are retained.
  Loader(const Route& route, stream::Stream& stream, Claims& claims, Seq joins_at);

  // Follows the catalog, and commits one run of events or fills some targets. Returns false if there was
  // nothing to do.
  bool load_some();
  // Compares the table's target with the row index, and writes the differences. Capture must be at rest.
  void mend(const TableName& table);

  // The last event that the sink has committed.
  [[nodiscard]] Seq loaded() const { return loaded_; }
  // Why a table is left out while the others go on. It has been logged.
  [[nodiscard]] std::optional<Error> problem() const;

 private:
  void review();
  void prepare_tables();
  void prepare(const Schema& schema);
  bool fill_targets();
  void fill_target(Feed& feed, const stream::Snapshot& snapshot, Instant time);
  void leave_out(Feed& feed, const Error& error);
  std::unique_ptr<Supply> supply_for(const Feed& feed, const stream::Snapshot& snapshot);
  void load_run(Seq whole);
  void write(const std::deque<stream::Segment>& segments, Seq after);
  Seq takes_after(const Schema& version);
  bool takes(const Schema& version, const Event& event);
  void commit() { sink_->commit(mark_ = stream_.mark(loaded_)); }
  [[nodiscard]] Pass pass() const { return loaded_ < furthest_ ? Pass::kReplay : Pass::kFirst; }

  Route route_;
  stream::Stream& stream_;
  Claims& claims_;
  std::unique_ptr<Sink> sink_;
  Mark mark_;
  Seq loaded_ = 0;
  Seq furthest_ = 0;
  std::uint64_t catalog_version_ = 0;
  Clock::time_point review_at_;
  std::map<TableId, Feed> feeds_;
  std::map<TableId, Error> problems_;
  std::set<TableId> met_;        // Those of which an event has come by.
  std::set<TableId> was_reset_;  // Likewise, of a reset.
  std::map<SchemaId, Seq> takes_after_;
  std::vector<Delivery> deliveries_;
};

}  // namespace tailrace::sinks

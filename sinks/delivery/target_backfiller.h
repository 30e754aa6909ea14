#pragma once

#include <memory>
#include <vector>

#include "sinks/backfill/backfill_source.h"
#include "sinks/delivery/sink_session.h"

namespace tailrace::sinks {

// Brings the targets that events cannot complete up to the row index, each in one transaction. It borrows all
// of its arguments.
class TargetBackfiller {
 public:
  TargetBackfiller(const Route& route, stream::Stream& stream, SinkSession& session)
      : route_(route), stream_(stream), session_(session) {}

  // Whether any target wants a backfill, and can have it now.
  [[nodiscard]] bool has_due() const { return !due_in(stream_.catalog()).empty(); }
  // The sink stands at the snapshot's head.
  void backfill_due(const stream::Snapshot& snapshot);
  // Compares the table's target with the snapshot, if the sink stands there, and writes the differences.
  void mend(const TableName& table, const stream::Snapshot& snapshot);

 private:
  [[nodiscard]] std::vector<TableId> due_in(const stream::Catalog& catalog) const;
  void backfill_target(TableId table, const stream::Snapshot& snapshot, Instant time);
  std::unique_ptr<BackfillSource> backfill_source_for(const AssessedTable& assessed,
                                                      const stream::Snapshot& snapshot);

  const Route& route_;
  stream::Stream& stream_;
  SinkSession& session_;
};

}  // namespace tailrace::sinks

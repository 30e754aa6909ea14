#pragma once

#include <memory>
#include <span>

#include "sinks/backfill/partitioned_hash_file.h"
#include "sinks/backfill/row_normalizer.h"
#include "stream/index/snapshot.h"

namespace tailrace::sinks {

// The rows that a target should hold, in one version of their table.
class BackfillSource {
 public:
  virtual ~BackfillSource() = default;

  virtual void each(const VisitRow& visit) = 0;
  // `keys` are sorted and distinct.
  virtual void find(std::span<const std::string_view> keys, const VisitRow& visit) = 0;
  // From now on, no row is visited that is ahead of the stream. Events will bring those.
  virtual void leave_out_newer_rows() {}
};

// The rows that the stream had emitted. Both borrow their arguments.
[[nodiscard]] std::unique_ptr<BackfillSource> from_index(const stream::Snapshot& snapshot,
                                                         const Schema& schema, const std::stop_token& stop);
// The rows that the source has now, read a page at a time and transformed. For one that is held back, it
// gives the last that was emitted.
[[nodiscard]] std::unique_ptr<BackfillSource> from_source(const Route& route, const Schema& schema,
                                                          const stream::Snapshot& snapshot);

// The same, for a table of which the index has fingerprints. A poll can miss a change that is undone, and
// so can a log that has a gap. So it leaves out the rows that the index lacks, and doubts those that differ
// or are missing.
[[nodiscard]] std::unique_ptr<BackfillSource> from_checked_source(const Route& route, const Schema& schema,
                                                                  const stream::Snapshot& snapshot,
                                                                  stream::Stream& stream);

// Both sides of a comparison, which are read at the same time.
struct Sides {
  Sides(const Route& route, BackfillSource& backfill_source, const Contents& contents,
        const RowNormalizer& normalizer);

  PartitionedHashFile wanted;
  PartitionedHashFile found;
};

}  // namespace tailrace::sinks

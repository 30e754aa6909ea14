#pragma once

#include "sinks/backfill/backfill_source.h"

namespace tailrace::sinks {

using Write = std::function<void(std::span<const Delivery>)>;

// Writes what makes the prepared target of `spec` hold the rows of `backfill_source`, as events that all have
// the number and the origin of `like`. The caller commits.
//
// A target whose rows can be read gets only the differences. Any other gets a reset and then every row.
// Throws DeletesHeld, before it writes anything, if `max_deletes` does not allow so many.
LabelCounts backfill(const Route& route, Sink& sink, const TargetSpec& spec, BackfillSource& backfill_source,
                     const Event& like, DeleteLimit max_deletes, const Write& write);

}  // namespace tailrace::sinks

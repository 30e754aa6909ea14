#pragma once

#include <memory>

#include "sinks/backfill/backfill_source.h"
#include "transform/evaluator.h"

namespace tailrace::sinks {

// `source` gives rows of the transform plan's input. If the key is computed, the result cannot find() rows by
// it.
[[nodiscard]] std::unique_ptr<BackfillSource> through_transform(std::unique_ptr<BackfillSource> source,
                                                                transform::Evaluator evaluator,
                                                                const stream::Snapshot& snapshot);

}  // namespace tailrace::sinks

#pragma once

#include <vector>

#include "capture/strategy.h"

namespace tailrace::capture {

// Adds to each table's attachment a token that changes when its rows may have changed without a write: it was
// rewritten, truncated or swapped for another, a partition left or brought rows, or a label was renamed.
void attach_storage(const Context& context, const std::vector<Table*>& tables);

}  // namespace tailrace::capture

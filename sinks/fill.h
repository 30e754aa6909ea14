#pragma once

#include "sinks/supply.h"

namespace tailrace::sinks {

struct MassDelete : Error {
  using Error::Error;
};

using Write = std::function<void(std::span<const Delivery>)>;

// Writes what makes the prepared target of `task` hold the rows of `supply`, as events that all have the
// number and the origin of `like`. The caller commits.
//
// A target whose rows can be read gets only the differences. Any other gets a reset and then every row.
// Throws MassDelete, before it writes anything, if a scan would not be allowed to delete so much.
LabelCounts fill(const Route& route, Sink& sink, const Task& task, Supply& supply, const Event& like,
                 float max_deletes, const Write& write);

}  // namespace tailrace::sinks

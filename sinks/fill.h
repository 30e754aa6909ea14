#pragma once

#include "sinks/supply.h"

namespace tailrace::sinks {

// Writes what makes the prepared target of `task` hold the rows of `supply`, as events that all have the
// number and the origin of `like`. The caller commits.
//
// A target whose rows can be read gets only the differences. Any other gets a reset and then every row.
LabelCounts fill(const Route& route, Sink& sink, const Task& task, Supply& supply, const Event& like);

}  // namespace tailrace::sinks

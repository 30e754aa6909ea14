#pragma once

#include <vector>

#include "jobs/definition.h"

namespace tailrace::jobs {

// Adds a problem for each entry whose hops exclude each other, so that it would run under no outcome of those
// before it. Each entry is taken to be able to succeed and to fail. The entries must be sorted by priority.
void check_reachable(const std::vector<Entry>& entries, config::Problems& problems);

}  // namespace tailrace::jobs

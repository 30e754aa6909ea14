#pragma once

#include "jobs/entry.h"

namespace tailrace::jobs {

// For a sub-job.
struct ParentRun {
  std::string prefix;                 // Of its paths in the journal.
  std::function<flows::Rows()> rows;  // For the entries that get no others.
};

// Runs the entries that the journal does not have as finished, and those after them. The outcome's count is
// of those that have succeeded. After a stop request it throws Interrupted, once all of them have ended.
[[nodiscard]] Outcome run_job(const Job& job, Journal& journal, const ParentRun& nest,
                              const std::stop_token& stop);

}  // namespace tailrace::jobs

#pragma once

#include <string>
#include <vector>

#include "base/json_builder.h"
#include "jobs/history/run.h"

// Runs, for people and as JSON.
namespace tailrace::jobs {

// A table of the entries, and then their errors.
[[nodiscard]] std::string format_entries(const Run& run);
// The same, with each start and resume, and the attempts that the table of entries does not show.
[[nodiscard]] std::string format_run(const Run& run);
// The graph of the run's start, and of each resume that had another.
[[nodiscard]] std::string format_graphs(const Run& run);
[[nodiscard]] std::string format_runs(const std::vector<Run>& runs);
[[nodiscard]] Json run_as_json(const Run& run, bool with_entries);

}  // namespace tailrace::jobs

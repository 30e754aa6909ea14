#pragma once

#include "api/commands.h"
#include "jobs/history/history.h"

namespace tailrace::api {

// The parts of the job requests that `tailrace job` uses too, with no daemon.

// Lists the runs, or shows the one that `run` names.
[[nodiscard]] std::string format_history(const jobs::History& history, const std::string& run, bool json,
                                         const Caller& caller = {});
// Returns once the run has ended.
void cancel_run(const jobs::History& history, const std::stop_token& stop);

}  // namespace tailrace::api

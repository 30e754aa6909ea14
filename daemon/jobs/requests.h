#pragma once

#include "daemon/jobs/scheduler.h"
#include "daemon/request.h"
#include "jobs/history/history.h"

namespace tailrace::daemon {

// The request "job", for the flows and jobs that the configuration names.
[[nodiscard]] Reply answer_job(Scheduler& scheduler, Service& service, const Request& request,
                               const Output& output);

// These two serve the command too.
[[nodiscard]] std::string format_history(const jobs::History& history, const Request& request);
// Returns once the run has ended.
void cancel_run(const jobs::History& history, const std::stop_token& stop);

}  // namespace tailrace::daemon

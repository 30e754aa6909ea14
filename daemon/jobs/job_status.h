#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/config.h"
#include "jobs/history/history.h"
#include "model/calendar.h"

namespace tailrace::daemon {

// Of a job or a flow that the configuration names, whoever has started it.
struct JobStatus {
  std::string name;
  bool is_running = false;
  bool has_failed = false;  // Of the last run that is over.
  Instant ended = 0;        // The same. It is 0 if that is unknown.
};

// The newest run that is not under way, with only its state, end and error.
[[nodiscard]] std::optional<jobs::Run> last_run_over(const jobs::History& history);

// It reads the histories, so it is no part of Status, which is gathered every second.
[[nodiscard]] std::vector<JobStatus> gather_jobs(const config::Config& config);

}  // namespace tailrace::daemon

#include "daemon/jobs/job_status.h"

#include "daemon/retry.h"
#include "jobs/history/history.h"
#include "jobs/settings.h"

namespace tailrace::daemon {
namespace {

// A run that was killed has no end. One that was told to stop has, and is resumed.
JobStatus job_status(const jobs::History& history) {
  JobStatus status{history.job()};
  const std::uint64_t last = history.last_number();
  status.is_running = last > 0 && history.glance(last).state == jobs::State::kRunning;
  if (const std::optional<jobs::Run> run = last_run_over(history)) {
    status.has_failed = run->state == jobs::State::kFailed || run->ended == 0;
    status.ended = run->ended;
  }
  return status;
}

}  // namespace

std::optional<jobs::Run> last_run_over(const jobs::History& history) {
  const std::vector<std::uint64_t> numbers = history.numbers();
  for (std::size_t left = numbers.size(); left > 0; --left) {
    jobs::Run run = history.glance(numbers[left - 1]);
    if (run.state != jobs::State::kRunning) return run;
  }
  return std::nullopt;
}

std::vector<JobStatus> gather_jobs(const config::Config& config) {
  std::vector<JobStatus> all;
  for (const jobs::ScheduledJob& job : jobs::read_settings(config, false).jobs) {
    JobStatus& status = all.emplace_back(JobStatus{.name = job.name, .has_failed = true});
    static_cast<void>(failure_of([&] { status = job_status({config.state_dir, job.name}); }));
  }
  return all;
}

}  // namespace tailrace::daemon

#pragma once

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <thread>

#include "config/values.h"
#include "daemon/service.h"
#include "jobs/process.h"
#include "jobs/settings.h"

namespace tailrace::daemon {

// Calls its argument, unless the configuration is changing just now.
using WithService = std::function<void(const std::function<void(Service&)>&)>;

enum class JobAction : std::uint8_t { kRun, kPlan, kHistory, kResume, kCancel };
// As `tailrace job` spells them.
constexpr std::array<std::string_view, 5> kJobActions = {"run", "plan", "history", "resume", "cancel"};

[[nodiscard]] inline std::string job_action_name(JobAction action) {
  return std::string(kJobActions.at(static_cast<std::size_t>(action)));
}

// A call of `tailrace job` in a process of its own.
struct Launch {
  JobAction action = JobAction::kRun;
  std::string job;
  std::string cause;
  config::Variables parameters;
};

// It hands over the parameters, which other users could read on a command line.
constexpr const char* kGivenVariable = "TAILRACE_GIVEN";
// Reads the value of that variable.
[[nodiscard]] config::Variables decode_parameters(std::string_view text);

[[nodiscard]] jobs::Command job_process(const std::filesystem::path& configuration, const Launch& launch);

// Starts the configured jobs. Each run is a process of its own, so that nothing which it does can hold up or
// bring down capture. Any thread may call.
class Scheduler {
 public:
  Scheduler(const config::Config& config, WithService with_service);
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;
  ~Scheduler();

  // A run that is under way goes on, even if its job is gone.
  void reconfigure(const config::Config& config);
  // Returns the run's number once it is on record. Throws if the job is running already.
  std::uint64_t start(const Launch& launch, const std::stop_token& stop);
  // A line for each job whose last start has failed.
  [[nodiscard]] std::vector<std::string> complaints() const;

 private:
  class Slot;

  void tend_all();

  std::filesystem::path file_;
  std::filesystem::path state_dir_;
  WithService with_service_;
  mutable std::mutex mutex_;
  std::map<std::string, std::unique_ptr<Slot>> slots_;
  std::jthread thread_;
};

}  // namespace tailrace::daemon

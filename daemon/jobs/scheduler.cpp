#include "daemon/jobs/scheduler.h"

#include <fmt/core.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/log.h"
#include "base/text.h"
#include "daemon/jobs/change_watch.h"
#include "daemon/repeat.h"
#include "jobs/history/history.h"
#include "jobs/history/timetable.h"
#include "jobs/process.h"

namespace tailrace::daemon {
namespace {

// A variable of the environment cannot hold a zero byte, so this is in hex.
std::string encode_parameters(const config::Variables& parameters) {
  std::string bytes;
  for (const auto& [name, value] : parameters) {
    put_string(bytes, name);
    put_string(bytes, value);
  }
  return to_hex(bytes);
}

}  // namespace

config::Variables decode_parameters(std::string_view text) {
  const std::string bytes = from_hex(text).value_or("");
  config::Variables parameters;
  for (ByteReader in(bytes); !in.done();) {
    const std::string name(in.string());
    parameters[name] = in.string();
  }
  return parameters;
}

// One job. A run is noted in its timetable before it starts, so that after a crash it is begun or resumed.
class Scheduler::Slot {
 public:
  Slot(const Scheduler& owner, const std::string& name) : owner_(owner), history_(owner.state_dir_, name) {}

  void appoint(std::optional<jobs::ScheduledJob> job) { job_ = std::move(job); }
  [[nodiscard]] bool is_over() const { return !job_ && !is_busy(); }
  [[nodiscard]] const std::string& complaint() const { return complaint_; }

  // Only the scheduler's own thread outlasts a run, so only it may start one.
  void ask(const Launch& launch) {
    if (process_) reap();
    if (is_busy() || history_.runner())
      throw Error(Fault::kOperatorAction, fmt::format(R"("{}" is already running)", history_.job()),
                  "wait for its end, or cancel it");
    asked_ = launch;
  }
  [[nodiscard]] bool is_busy() const { return process_ || asked_; }

  void tend() {
    try {
      if (process_) reap();
      const std::optional<Launch> launch = std::exchange(asked_, std::nullopt);
      if (launch) start(*launch);
      if (Clock::now() >= retry_at_ && job_ && job_->is_automatic()) keep_timetable(*job_);
    } catch (const std::exception& error) {
      complain(fmt::format("cannot be started: {}", error.what()));
      retry_at_ = Clock::now() + std::chrono::minutes(1);
      timetable_.reset();
    }
  }

  void terminate() const {
    if (process_) process_->terminate();
  }

 private:
  void complain(const std::string& problem) {
    complaint_ = fmt::format(R"(job "{}" has failed)", history_.job());
    log::error(fmt::format(R"(job "{}" {})", history_.job(), problem));
  }

  // A run that has been killed by itself is not resumed, as it might be killed again and again.
  void reap() {
    const std::optional<std::string> failure = process_->failure();
    if (!failure) return;
    process_.reset();
    if (failure->empty()) complaint_.clear();
    if (!is_ours_) return;
    is_ours_ = false;
    const jobs::Run run =
        history_.last_number() < number_ ? jobs::Run{.state = jobs::State::kFailed} : history_.read(number_);
    // A supervisor may signal the job a moment before the daemon.
    if (run.state == jobs::State::kInterrupted && run.ended != 0) {
      retry_at_ = Clock::now() + std::chrono::seconds(10);
      return;
    }
    // One that is running has got in ahead of ours.
    if (!failure->empty() && run.state != jobs::State::kCancelled && run.state != jobs::State::kRunning)
      complain(*failure);
    has_ended_ = true;
  }

  void keep_timetable(const jobs::ScheduledJob& job) {
    if (!timetable_) timetable_ = jobs::Timetable::load(history_.timetable_file());
    jobs::Timetable next = timetable_.value_or(jobs::Timetable{.served = wall_clock()});
    if (has_ended_) {
      has_ended_ = false;
      next.run = 0;
    }
    const bool is_running = process_ || history_.runner();
    std::optional<JobAction> action;
    if (next.run != 0 && !is_running) action = action_for_owed(next);
    if (!action && is_due(job, next, is_running)) {
      action = JobAction::kRun;
      next.run = history_.last_number() + 1;
    }
    if (next != timetable_) {
      history_.prepare();
      next.save(history_.timetable_file());
      timetable_ = next;
    }
    if (!action) return;
    is_ours_ = true;
    start({*action, job.name, action == JobAction::kResume ? "daemon" : next.cause});
  }

  std::optional<JobAction> action_for_owed(jobs::Timetable& next) const {
    const std::uint64_t last = history_.last_number();
    if (last < next.run) {
      next.run = last + 1;
      return JobAction::kRun;
    }
    if (last == next.run && history_.read(last).state == jobs::State::kInterrupted) return JobAction::kResume;
    next.run = 0;
    return std::nullopt;
  }

  bool is_due(const jobs::ScheduledJob& job, jobs::Timetable& next, bool is_running) {
    if (next.take_turn(job.options, wall_clock(), is_running)) {
      next.cause = "schedule";
      return true;
    }
    if (is_running || !job.options.has("on_change") || Clock::now() < rested_at_) return false;
    std::optional<std::string> changes;
    owner_.with_service_(
        [&](Service& service) { changes = watch_.look(service, job.options, next.changes); });
    if (!changes) return false;
    next.changes = *changes;
    next.cause = "change";
    rested_at_ = Clock::now() + job.options.duration("rest");
    return true;
  }

  void start(const Launch& launch) {
    number_ = history_.last_number() + (launch.action == JobAction::kRun ? 1 : 0);
    process_ = std::make_unique<jobs::Process>(job_process(owner_.file_, launch), -1, STDERR_FILENO);
  }

  const Scheduler& owner_;
  jobs::History history_;
  std::optional<jobs::ScheduledJob> job_;
  std::optional<jobs::Timetable> timetable_;
  ChangeWatch watch_;
  std::unique_ptr<jobs::Process> process_;
  std::uint64_t number_ = 0;
  bool is_ours_ = false;  // Whether the timetable has started the process.
  bool has_ended_ = false;
  std::optional<Launch> asked_;
  Clock::time_point retry_at_;
  Clock::time_point rested_at_;
  std::string complaint_;
};

jobs::Command job_process(const std::filesystem::path& configuration, const Launch& launch) {
  jobs::Command command{.words = {"tailrace", "job", "-c", configuration, "--json", "--",
                                  job_action_name(launch.action), launch.job},
                        .environment = {{kGivenVariable, encode_parameters(launch.parameters)}},
                        .program = "/proc/self/exe"};
  if (!launch.cause.empty()) command.words.insert(command.words.begin() + 2, {"--cause", launch.cause});
  return command;
}

Scheduler::Scheduler(const config::Config& config, WithService with_service)
    : file_(config.file), state_dir_(config.state_dir), with_service_(std::move(with_service)) {
  reconfigure(config);
  thread_ = repeat(Duration(250), [this](const std::stop_token&) { tend_all(); });
}

// The runs get their time to end before the thread does, whose end kills them.
Scheduler::~Scheduler() {
  const std::scoped_lock lock(mutex_);
  for (const auto& [name, slot] : slots_) slot->terminate();
  slots_.clear();
}

void Scheduler::reconfigure(const config::Config& config) {
  const jobs::Settings settings = jobs::read_settings(config, false);
  const std::scoped_lock lock(mutex_);
  for (const auto& [name, slot] : slots_) slot->appoint(std::nullopt);
  for (const jobs::ScheduledJob& job : settings.jobs) {
    std::unique_ptr<Slot>& slot = slots_[job.name];
    if (!slot) slot = std::make_unique<Slot>(*this, job.name);
    slot->appoint(job);
  }
}

std::uint64_t Scheduler::start(const Launch& launch, const std::stop_token& stop) {
  const jobs::History history(state_dir_, launch.job);
  const auto extent = [&] {
    const std::uint64_t last = history.last_number();
    return std::pair(last,
                     last == 0 || launch.action == JobAction::kRun ? 0 : file_size(history.run_file(last)));
  };
  std::unique_lock lock(mutex_);
  if (!slots_.contains(launch.job)) throw Interrupted();  // The configuration is changing.
  slots_.at(launch.job)->ask(launch);
  // It starts whatever becomes of the request, so a reload does not cut the answer short at once.
  const Clock::time_point patient_until = Clock::now() + std::chrono::seconds(10);
  for (const auto before = extent(); extent() == before; lock.lock()) {
    if (!slots_.contains(launch.job) || !slots_.at(launch.job)->is_busy())
      throw Error(Fault::kOperatorAction, fmt::format(R"("{}" could not be started)", launch.job),
                  "the daemon's log says why");
    lock.unlock();
    pause_for(Duration(20), Clock::now() < patient_until ? std::stop_token() : stop);
  }
  return history.last_number();
}

std::vector<std::string> Scheduler::complaints() const {
  const std::scoped_lock lock(mutex_);
  std::vector<std::string> lines;
  for (const auto& [name, slot] : slots_) {
    if (!slot->complaint().empty()) lines.push_back(slot->complaint());
  }
  return lines;
}

void Scheduler::tend_all() {
  const std::scoped_lock lock(mutex_);
  for (const auto& [name, slot] : slots_) slot->tend();
  std::erase_if(slots_, [](const auto& each) { return each.second->is_over(); });
}

}  // namespace tailrace::daemon

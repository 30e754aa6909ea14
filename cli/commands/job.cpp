// `tailrace job`.

#include "api/commands/job.h"

#include <fmt/core.h>
#include <pwd.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>

#include "base/log.h"
#include "cli/commands.h"
#include "cli/jobs/job_environment.h"
#include "daemon/repeat.h"
#include "daemon/signals.h"
#include "jobs/chain.h"
#include "jobs/engine.h"
#include "jobs/plans.h"
#include "jobs/reports.h"
#include "jobs/variables.h"

namespace tailrace::cli {
namespace {

namespace fs = std::filesystem;

// Which job a word on the command line means.
struct Subject {
  std::string name;
  fs::path file;
  std::string configuration;  // Empty if there is none.
  fs::path state_dir;
  bool is_flow = false;
};

bool is_same_file(const fs::path& one, const fs::path& other) {
  return weakly_canonical(absolute(one)) == weakly_canonical(absolute(other));
}

std::string configuration_for(const std::string& given, const fs::path& job) {
  if (!given.empty()) return given;
  for (const fs::path& each : {job.parent_path() / "tailrace.toml", daemon::config_file({})}) {
    if (std::error_code hidden; exists(each, hidden)) return each;
  }
  return {};
}

Subject find_subject(const std::string& given, const fs::path& word) {
  Subject subject{word.stem(), word, configuration_for(given, word), word.parent_path() / "state"};
  std::vector<std::string> names;
  if (!subject.configuration.empty()) {
    const config::Config config = daemon::load_config(subject.configuration, config::Secrets::kSkip);
    subject.state_dir = config.state_dir;
    const std::vector<jobs::ScheduledJob> all = jobs::read_settings(config, false).jobs;
    std::ranges::transform(all, std::back_inserter(names), &jobs::ScheduledJob::name);
    const auto has_file = [&](const jobs::ScheduledJob& each) { return is_same_file(each.file, word); };
    auto found = std::ranges::find(all, word.native(), &jobs::ScheduledJob::name);
    if (found == all.end() && std::ranges::count_if(all, has_file) == 1)
      found = std::ranges::find_if(all, has_file);
    if (found != all.end())
      return {found->name, found->file, subject.configuration, subject.state_dir, found->is_flow};
  }
  if (!is_regular_file(word))
    throw Error(Fault::kConfig, fmt::format(R"(there is no file or configured job "{}")", word.string()),
                names.empty() ? "name the job's TOML file" : config::suggest(word.native(), names));
  // It must not share the history of another.
  const fs::path whole = weakly_canonical(absolute(word));
  const bool is_elsewhere =
      !subject.configuration.empty() &&
      !is_same_file(whole.parent_path(), absolute(fs::path(subject.configuration)).parent_path());
  if (is_elsewhere || subject.name.starts_with('.') || std::ranges::count(names, subject.name) > 0)
    subject.name += "-" + digest(whole.native(), 8);
  return subject;
}

jobs::Run run_to_resume(const jobs::History& history, const Subject& subject,
                        const config::Variables& given) {
  jobs::Run run = history.to_resume();
  if (run.cause == "command" && !is_same_file(run.file, subject.file) && exists(fs::path(run.file)))
    throw Error(Fault::kOperatorAction,
                fmt::format(R"(the last run of job "{}" was of {})", subject.name, run.file),
                "resume that, or rename this file");
  for (const std::string& name : run.latest().parameters.withheld) {
    if (!given.contains(name))
      throw Error(Fault::kConfig, fmt::format("the parameter {} is a secret, and so was not kept", name),
                  fmt::format("give it again: --set {}=VALUE", name));
  }
  return run;
}

// A value that holds a secret is one too.
jobs::Parameters parameters_to_record(const jobs::Job& job, const config::Variables& given) {
  jobs::Parameters parameters;
  for (const auto& [name, value] : given) {
    if (jobs::is_secret(job, name) || jobs::without_secrets(value, job.whole.secrets) != value) {
      parameters.withheld.push_back(name);
    } else {
      parameters.given[name] = value;
    }
  }
  return parameters;
}

// It must be asked before the process becomes the owner of the state folder.
std::string calling_user() {
  const passwd* const user = getpwuid(getuid());  // NOLINT(concurrency-mt-unsafe): no other thread asks yet.
  const std::string name = user == nullptr ? fmt::format("user {}", getuid()) : user->pw_name;
  const std::string behind = variable("SUDO_USER");
  return behind.empty() || behind == name ? name : fmt::format("{} as {}", behind, name);
}

// It has the mode and the parameters of the one before, until it is given others.
jobs::Start next_start(const jobs::Run& run, const JobOptions& options) {
  return {.started = run.number == 0 ? run.started : wall_clock(),
          .cause = options.cause.empty() ? "command" : options.cause,
          .user = options.cause.empty() ? calling_user() : "",
          .mode = run.latest().mode,
          .parameters = run.latest().parameters};
}

int carry_through(const jobs::Job& job, jobs::Journal& journal, const daemon::Signals& signals, bool json) {
  const std::string who = fmt::format(R"(job "{}": run {})", journal.job(), journal.number());
  log::info(who + " has started");
  jobs::State state = jobs::State::kFailed;
  std::string error;
  try {
    // If the journal cannot be written, the entries say so.
    const std::jthread heartbeat = daemon::repeat(std::chrono::seconds(1), [&](const std::stop_token&) {
      static_cast<void>(daemon::failure_of([&] { journal.note_alive(); }));
    });
    const jobs::Outcome outcome = jobs::run_job(job, journal, {}, signals.token());
    if (outcome.failure) error = outcome.failure->what();
    if (!outcome.failure) state = jobs::State::kSucceeded;
  } catch (const Interrupted&) {
    state = signals.is_interrupt() ? jobs::State::kCancelled : jobs::State::kInterrupted;
  } catch (const Error& failure) {
    error = failure.describe();
  }
  journal.end(state, error);
  print_result(json ? jobs::run_as_json(journal.run(), true).line() : jobs::format_run(journal.run()));
  if (state == jobs::State::kSucceeded) {
    log::info(who + " has succeeded");
    return 0;
  }
  log::error(fmt::format("{} {} {}{}\n  hint: `tailrace job resume` goes on from there", who,
                         state == jobs::State::kFailed ? "has" : "was", jobs::state_name(state),
                         error.empty() ? "" : ": " + std::string(split(error, '\n')[0])));
  return 1;
}

// For a job that stands for a flow. Throws if that is unfit.
std::vector<jobs::StepCounts> steps_of(const jobs::Job& job) {
  const flows::JobEntryInput entry{job.whole.script, [] { return flows::Rows(); }};
  std::vector<jobs::StepCounts> steps;
  std::ranges::transform(flows::load_flow(job.file, job.whole.script.parameters, &entry).steps,
                         std::back_inserter(steps), jobs::uncounted);
  return steps;
}

// `is_loaded` turns true once the job's files and parameters have proved fit.
int plan_or_run(const Subject& subject, const jobs::History& history, const JobOptions& options, bool json,
                bool& is_loaded) {
  const std::optional<JobConfig> job_config =
      subject.configuration.empty() ? std::nullopt : std::optional(JobConfig::load(subject.configuration));
  const JobEnvironment environment(job_config);
  const config::AddedVariables properties = take_properties(subject.file, subject.configuration);
  config::Variables given = given_parameters(options.settings, options.values);
  given.merge(daemon::decode_parameters(variable(daemon::kGivenVariable)));
  unsetenv(daemon::kGivenVariable);  // NOLINT(concurrency-mt-unsafe): there is no other thread yet.
  const daemon::Signals signals(false);
  config::Variables configured;
  for (const jobs::ScheduledJob& each : environment.settings().jobs) {
    if (each.name == subject.name) configured = each.parameters;
  }
  config::Variables available = given;
  available.insert(configured.begin(), configured.end());
  const jobs::Run run = options.action == daemon::JobAction::kResume
                            ? run_to_resume(history, subject, available)
                            : jobs::Run{.started = wall_clock(),
                                        .cause = options.cause.empty() ? "command" : options.cause,
                                        .file = absolute(subject.file)};
  jobs::Start start = next_start(run, options);
  given.merge(start.parameters.given);
  given.insert(configured.begin(), configured.end());
  jobs::Job job =
      (subject.is_flow ? jobs::job_of_flow : jobs::load_job)(subject.file, given, environment.inherited());
  const std::vector<jobs::StepCounts> steps =
      subject.is_flow ? steps_of(job) : std::vector<jobs::StepCounts>();
  start.graph = jobs::graph_of(job);
  if (options.action == daemon::JobAction::kPlan) {
    if (json) print_result(jobs::plan_as_json(start.graph, steps).line());
    if (!json) print_result(options.dot ? jobs::draw_plan(job) : jobs::format_plan(start.graph));
    return 0;
  }
  if (!options.mode.empty()) start.mode = config::parse_setting(jobs::mode_option(), options.mode).text;
  if (!start.mode.empty()) job.mode = jobs::mode_named(start.mode);
  if (job_config && !options.cause.empty()) log::set_style(job_config->config.log_style);
  if (!options.cause.empty()) setpriority(PRIO_PROCESS, 0, 10);
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  start.parameters = parameters_to_record(job, given);
  is_loaded = true;
  daemon::enter_state_folder(subject.state_dir);
  const Descriptor claim = history.claim();
  jobs::Journal journal(history, run, start);
  // Until this run is over, it is the one before that says whether the job is failing.
  history.keep_only(std::max<std::size_t>(job.keep_runs, 2));
  const int status = carry_through(job, journal, signals, json);
  history.keep_only(job.keep_runs);
  return status;
}

// Nobody watches a scheduled start. The error itself stays in the log, as the job's secrets are not known.
// A new run would hide one that is still to be resumed, so that one takes the failure.
void record_failed_start(const Subject& subject, const jobs::History& history, const JobOptions& options) {
  constexpr const char* kError = "it could not be started; `tailrace job plan` and the daemon's log say why";
  daemon::enter_state_folder(subject.state_dir);
  const Descriptor claim = history.claim();
  jobs::Run run{.state = jobs::State::kSucceeded};
  if (history.last_number() > 0) run = history.read_as_ended(history.last_number());
  if (run.state == jobs::State::kFailed) return;
  if (run.state == jobs::State::kSucceeded) {
    if (options.action != daemon::JobAction::kRun) return;
    run = {.started = wall_clock(), .cause = options.cause, .file = absolute(subject.file)};
  }
  jobs::Journal(history, run, next_start(run, options)).end(jobs::State::kFailed, kError);
}

}  // namespace

int job_command(const CommonOptions& common, const JobOptions& options) {
  if (options.action != daemon::JobAction::kHistory && !options.run.empty())
    throw Error(Fault::kConfig, "--run is only for history", "only the last run can be resumed or cancelled");
  const Subject subject = find_subject(common.file, options.job);
  const jobs::History history(subject.state_dir, subject.name);
  if (options.action != daemon::JobAction::kPlan) daemon::check_access(subject.state_dir);
  if (options.action == daemon::JobAction::kHistory)
    print_result(api::format_history(history, options.run, common.json));
  if (options.action == daemon::JobAction::kCancel) api::cancel_run(history, {});
  if (options.action == daemon::JobAction::kHistory || options.action == daemon::JobAction::kCancel) return 0;
  bool is_loaded = false;
  try {
    return plan_or_run(subject, history, options, common.json, is_loaded);
  } catch (const Error&) {
    if (!is_loaded && options.action != daemon::JobAction::kPlan && !options.cause.empty())
      static_cast<void>(daemon::failure_of([&] { record_failed_start(subject, history, options); }));
    throw;
  }
}

std::vector<Error> check_jobs(const config::Config& config) {
  const JobEnvironment environment(JobConfig{config});
  std::vector<Error> errors;
  for (const jobs::ScheduledJob& each : environment.settings().jobs) {
    const std::optional<Error> error = daemon::failure_of([&] {
      const config::AddedVariables properties = take_properties(each.file, config.file);
      if (each.is_flow)
        static_cast<void>(steps_of(jobs::job_of_flow(each.file, each.parameters, environment.inherited())));
      if (!each.is_flow)
        static_cast<void>(jobs::load_job(each.file, each.parameters, environment.inherited()));
    });
    if (error && each.is_automatic()) errors.push_back(error->within(fmt::format(R"(job "{}")", each.name)));
  }
  return errors;
}

}  // namespace tailrace::cli

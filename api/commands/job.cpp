#include "api/commands/job.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/json_string.h"
#include "daemon/jobs/job_status.h"
#include "jobs/history/timetable.h"
#include "jobs/reports.h"
#include "jobs/variables.h"

namespace tailrace::api {
namespace {

// Errors and parameters may hold values of rows.
void hide_run_values(jobs::Run& run) {
  const auto hide = [](std::string& error) {
    if (!error.empty()) error = kHiddenError;
  };
  hide(run.error);
  for (auto& [path, record] : run.entries) hide(record.error);
  for (auto& [path, attempts] : run.attempts) {
    for (jobs::AttemptRecord& attempt : attempts) hide(attempt.error);
  }
  for (jobs::Start& start : run.starts) {
    hide(start.error);
    for (const auto& [name, value] : start.parameters.given) start.parameters.withheld.push_back(name);
    start.parameters.given.clear();
  }
}

jobs::Run read_for(const Caller& caller, const jobs::History& history, std::uint64_t number) {
  jobs::Run run = history.read(number);
  if (caller.is_viewer) hide_run_values(run);
  return run;
}

Json failure_json(std::uint64_t run, const std::string& error) {
  return JsonObject{{"run", run}, {"error", error}};
}

// A job that outlasts its interval is always running, so its last run alone would never show a failure.
Json last_failure_json(const jobs::History& history, const Caller& caller) {
  std::optional<jobs::Run> run = daemon::last_run_over(history);
  if (!run) return {};
  if (run->state == jobs::State::kInterrupted)
    return failure_json(run->number, fmt::format("run {} was interrupted", run->number));
  if (caller.is_viewer) hide_run_values(*run);
  return run->state == jobs::State::kFailed ? failure_json(run->number, run->error) : Json();
}

struct Declared {
  std::string name;
  bool is_needed = false;
  bool is_secret = false;
  std::optional<std::string> usual;  // As it is written, unless it is a secret.
};

// None if the file cannot be read, which its plan then says.
std::vector<Declared> declared_parameters(const config::Config& config, const jobs::ScheduledJob& job) {
  config::Node root;
  if (daemon::failure_of([&] { root = config::parse_document(config::read_document(job.file), job.file); }) ||
      root.child("parameters") == nullptr)
    return {};
  const jobs::Job secrets{.secret_names = jobs::listed_secrets(job.file)};
  const config::Node* const configured =
      config.document->child(job.is_flow ? "flows" : "jobs")->child(job.name)->child("parameters");
  std::vector<Declared> all;
  for (const config::Node& own : root.child("parameters")->children) {
    const config::Node& node =
        configured != nullptr && configured->child(own.key) != nullptr ? *configured->child(own.key) : own;
    Declared& each = all.emplace_back(
        Declared{own.key, node.shape >= config::Node::Shape::kList, jobs::is_secret(secrets, own.key)});
    if (!each.is_needed && !each.is_secret) each.usual = node.text;
  }
  return all;
}

Json job_json(const config::Config& config, const jobs::ScheduledJob& job, const Caller& caller) {
  const jobs::History history(config.state_dir, job.name);
  Json last;
  Json failure;
  std::uint64_t number = 0;
  std::optional<Instant> next;
  const std::optional<Error> unreadable = daemon::failure_of([&] {
    number = history.last_number();
    if (const auto timetable = jobs::Timetable::load(history.timetable_file()))
      next = timetable->next(job.options);
    if (number > 0) last = jobs::run_as_json(read_for(caller, history, number), false);
    failure = last_failure_json(history, caller);
  });
  if (unreadable)
    failure = failure_json(number, std::string(caller.is_viewer ? kHiddenError : unreadable->what()));
  const auto parameter_json = [&](const Declared& each) {
    return JsonObject{{"name", each.name},
                      {"needed", each.is_needed},
                      {"secret", each.is_secret},
                      {"default", caller.is_viewer ? Json() : Json(each.usual)}};
  };
  return JsonObject{{"job", job.name},
                    {"kind", job.is_flow ? "flow" : "job"},
                    {"next", next ? Json(instant_text(*next)) : Json()},
                    {"on_change", job.options.names("on_change")},
                    {"parameters", Json::array_of(declared_parameters(config, job), parameter_json)},
                    {"last", last},
                    {"failure", failure}};
}

// Another process reads the file, as a flow may load plug-ins.
std::string plan_of(const JobRequest& request, const Call& call, const config::Variables& parameters) {
  constexpr std::size_t kMostBytes = std::size_t{16} << 20U;
  const jobs::Finish finish =
      jobs::run_to_end(daemon::job_process(call.service.config().file,
                                           {daemon::JobAction::kPlan, request.job, "", parameters}),
                       kMostBytes, call.service.stop());
  if (finish.failure.empty()) return finish.output;
  throw Error(Fault::kConfig, std::string(call.caller.is_viewer ? kHiddenError : trimmed(finish.said)));
}

// What has to be given gets a value that suits most uses.
config::Variables with_stand_ins(config::Variables parameters, const config::Config& config,
                                 const jobs::ScheduledJob& job) {
  for (const Declared& each : declared_parameters(config, job)) {
    if (each.is_needed) parameters.emplace(each.name, "1");
  }
  return parameters;
}

// A page may still show one run when the schedule has started the next.
void check_is_last_run(const jobs::History& history, const JobRequest& request) {
  const std::string last = std::to_string(history.last_number());
  if (!request.run.empty() && request.run != last)
    throw Error(
        Fault::kOperatorAction,
        fmt::format(R"(the last run of "{}" is run {}, and not the one that was named)", history.job(), last),
        "only the last run can be resumed or cancelled");
}

jobs::ScheduledJob find_job(const config::Config& config, const std::string& name) {
  std::vector<std::string> names;
  for (const jobs::ScheduledJob& job : jobs::read_settings(config, false).jobs) {
    if (job.name == name) return job;
    names.push_back(job.name);
  }
  throw Error(Fault::kConfig, fmt::format("the configuration names no job or flow {}", json_string(name)),
              config::suggest(name, names));
}

// The plan is made first, so that the caller learns of what is wrong with the job or its parameters.
void start_run(const JobRequest& request, const Call& call, const jobs::History& history, Reply& reply) {
  if (call.scheduler == nullptr)
    throw Error(Fault::kOperatorAction, "only a daemon starts jobs", "use `tailrace job run`");
  const bool resumes = request.action == daemon::JobAction::kResume;
  config::Variables known = request.parameters;
  if (resumes) known.merge(config::Variables(history.to_resume().latest().parameters.given));
  static_cast<void>(plan_of(request, call, known));
  const std::uint64_t number = call.scheduler->start(
      {request.action, request.job, "token " + call.caller.token, request.parameters}, call.service.stop());
  call.output(Json(JsonObject{{"run", number}}).text());
  reply.say(
      fmt::format(R"(run {} of "{}" {})", number, request.job, resumes ? "was resumed" : "has started"));
}

}  // namespace

Reply execute(const JobListRequest& /*request*/, const Call& call) {
  const config::Config& config = call.service.config();
  const auto to_json = [&](const jobs::ScheduledJob& job) { return job_json(config, job, call.caller); };
  call.output(
      JsonObject{{"jobs", Json::array_of(jobs::read_settings(config, false).jobs, to_json, "\n ")}}.line());
  return {};
}

Reply execute(const JobRequest& request, const Call& call) {
  const config::Config& config = call.service.config();
  const jobs::ScheduledJob job = find_job(config, request.job);
  const jobs::History history(config.state_dir, job.name);
  Reply reply;
  switch (request.action) {
    case daemon::JobAction::kPlan:
      call.output(plan_of(request, call, with_stand_ins({}, config, job)));
      break;
    case daemon::JobAction::kHistory:
      call.output(format_history(history, request.run, call.json, call.caller));
      break;
    case daemon::JobAction::kCancel:
      check_is_last_run(history, request);
      cancel_run(history, call.service.stop());
      reply.say(fmt::format(R"("{}" has ended)", job.name));
      break;
    case daemon::JobAction::kResume:
      check_is_last_run(history, request);
      [[fallthrough]];
    case daemon::JobAction::kRun:
      start_run(request, call, history, reply);
  }
  return reply;
}

std::string format_history(const jobs::History& history, const std::string& run, bool json,
                           const Caller& caller) {
  if (!run.empty()) {
    const std::optional<std::uint64_t> number =
        run == "last" ? history.last_number() : parse_number<std::uint64_t>(run);
    if (!number)
      throw Error(Fault::kConfig, "the run is no number",
                  "give one that `tailrace job history` lists, or last");
    const jobs::Run found = read_for(caller, history, *number);
    return json ? jobs::run_as_json(found, true).line()
                : jobs::format_run(found) + jobs::format_graphs(found);
  }
  std::vector<jobs::Run> runs;
  std::vector<Json> objects;
  for (const std::uint64_t number : history.numbers()) {
    objects.push_back(jobs::run_as_json(runs.emplace_back(read_for(caller, history, number)), false));
    runs.back().entries.clear();
    runs.back().attempts.clear();
    for (jobs::Start& start : runs.back().starts) start.graph.clear();
  }
  return json ? JsonObject{{"runs", Json::array(objects, "\n ")}}.line() : jobs::format_runs(runs);
}

void cancel_run(const jobs::History& history, const std::stop_token& stop) {
  const pid_t runner = history.cancel();
  while (history.runner() == runner) pause_for(Duration(20), stop);
  const jobs::Run run = daemon::last_run_over(history).value_or(jobs::Run());
  if (run.state == jobs::State::kSucceeded || run.state == jobs::State::kFailed)
    throw Error(Fault::kOperatorAction, fmt::format(R"(run {} of "{}" has {} before it could be cancelled)",
                                                    run.number, history.job(), jobs::state_name(run.state)));
}

}  // namespace tailrace::api

#include "daemon/jobs/requests.h"

#include <fmt/core.h>

#include <algorithm>

#include "daemon/jobs/job_status.h"
#include "jobs/history/timetable.h"
#include "jobs/reports.h"
#include "jobs/variables.h"
#include "model/json.h"

namespace tailrace::daemon {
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

jobs::Run read_for(const Request& request, const jobs::History& history, std::uint64_t number) {
  jobs::Run run = history.read(number);
  if (request.hides_values) hide_run_values(run);
  return run;
}

std::string failure_json(std::uint64_t run, const std::string& error) {
  return fmt::format(R"({{"run": {}, "error": {}}})", run, json_string(error));
}

// A job that outlasts its interval is always running, so its last run alone would never show a failure.
std::string last_failure_json(const jobs::History& history, const Request& request) {
  std::optional<jobs::Run> run = last_run_over(history);
  if (!run) return "null";
  if (run->state == jobs::State::kInterrupted)
    return failure_json(run->number, fmt::format("run {} was interrupted", run->number));
  if (request.hides_values) hide_run_values(*run);
  return run->state == jobs::State::kFailed ? failure_json(run->number, run->error) : "null";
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
  if (failure_of([&] { root = config::parse_document(config::read_document(job.file), job.file); }) ||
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

std::string job_json(const config::Config& config, const jobs::ScheduledJob& job, const Request& request) {
  const jobs::History history(config.state_dir, job.name);
  std::string last = "null";
  std::string failure = "null";
  std::uint64_t number = 0;
  std::optional<Instant> next;
  const std::optional<Error> unreadable = failure_of([&] {
    number = history.last_number();
    if (const auto timetable = jobs::Timetable::load(history.timetable_file()))
      next = timetable->next(job.options);
    if (number > 0) last = jobs::run_as_json(read_for(request, history, number), false);
    failure = last_failure_json(history, request);
  });
  if (unreadable)
    failure = failure_json(number, std::string(request.hides_values ? kHiddenError : unreadable->what()));
  std::vector<std::string> parameters;
  for (const Declared& each : declared_parameters(config, job))
    parameters.push_back(
        fmt::format(R"({{"name": {}, "needed": {}, "secret": {}, "default": {}}})", json_string(each.name),
                    each.is_needed, each.is_secret,
                    each.usual && !request.hides_values ? json_string(*each.usual) : "null"));
  return fmt::format(
      R"({{"job": "{}", "kind": "{}", "next": {}, "on_change": {}, "parameters": [{}], "last": {}, "failure": {}}})",
      job.name, job.is_flow ? "flow" : "job", next ? json_string(instant_text(*next)) : "null",
      json_strings(job.options.names("on_change")), join(parameters), last, failure);
}

// Another process reads the file, as a flow may load plug-ins.
std::string plan_of(Service& service, const Request& request, const config::Variables& parameters) {
  constexpr std::size_t kMostBytes = std::size_t{16} << 20U;
  const jobs::Finish finish = jobs::run_to_end(
      job_process(service.config().file, {"plan", request.job, "", parameters}), kMostBytes, service.stop());
  if (finish.failure.empty()) return finish.output;
  throw Error(Fault::kConfig, std::string(request.hides_values ? kHiddenError : trimmed(finish.said)));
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
void check_is_last_run(const jobs::History& history, const Request& request) {
  const std::string last = std::to_string(history.last_number());
  if (!request.run.empty() && request.run != last)
    throw Error(
        Fault::kOperatorAction,
        fmt::format(R"(the last run of "{}" is run {}, and not the one that was named)", history.job(), last),
        "only the last run can be resumed or cancelled");
}

}  // namespace

Reply answer_job(Scheduler& scheduler, Service& service, const Request& request, const Output& output) {
  const config::Config& config = service.config();
  const std::vector<jobs::ScheduledJob> all = jobs::read_settings(config, false).jobs;
  if (request.action == "list") {
    std::vector<std::string> objects;
    std::ranges::transform(all, std::back_inserter(objects),
                           [&](const jobs::ScheduledJob& each) { return job_json(config, each, request); });
    output(fmt::format("{{\"jobs\": [{}]}}\n", join(objects, ",\n ")));
    return {};
  }
  const auto job = std::ranges::find(all, request.job, &jobs::ScheduledJob::name);
  if (job == all.end()) {
    std::vector<std::string> names;
    std::ranges::transform(all, std::back_inserter(names), &jobs::ScheduledJob::name);
    throw Error(Fault::kConfig,
                fmt::format("the configuration names no job or flow {}", json_string(request.job)),
                config::suggest(request.job, names));
  }
  const jobs::History history(config.state_dir, job->name);
  config::Variables parameters = decode_parameters(request.parameters);
  if (request.action == "resume" || request.action == "cancel") check_is_last_run(history, request);
  Reply reply;
  if (request.action == "plan") {
    output(plan_of(service, request, with_stand_ins({}, config, *job)));
  } else if (request.action == "history") {
    output(format_history(history, request));
  } else if (request.action == "cancel") {
    cancel_run(history, service.stop());
    reply.say(fmt::format(R"("{}" has ended)", job->name));
  } else {
    // What is wrong is found here, where the asker learns of it.
    config::Variables known = parameters;
    if (request.action == "resume")
      known.merge(config::Variables(history.to_resume().latest().parameters.given));
    static_cast<void>(plan_of(service, request, known));
    const std::uint64_t number = scheduler.start(
        {request.action, job->name, "token " + request.who, std::move(parameters)}, service.stop());
    output(fmt::format("{{\"run\": {}}}", number));
    reply.say(fmt::format(R"(run {} of "{}" {})", number, job->name,
                          request.action == "run" ? "has started" : "was resumed"));
  }
  return reply;
}

std::string format_history(const jobs::History& history, const Request& request) {
  if (!request.run.empty()) {
    const std::optional<std::uint64_t> number =
        request.run == "last" ? history.last_number() : parse_number<std::uint64_t>(request.run);
    if (!number)
      throw Error(Fault::kConfig, "the run is no number",
                  "give one that `tailrace job history` lists, or last");
    const jobs::Run run = read_for(request, history, *number);
    return request.json ? jobs::run_as_json(run, true) + "\n"
                        : jobs::format_run(run) + jobs::format_graphs(run);
  }
  std::vector<jobs::Run> runs;
  std::vector<std::string> objects;
  for (const std::uint64_t number : history.numbers()) {
    objects.push_back(jobs::run_as_json(runs.emplace_back(read_for(request, history, number)), false));
    runs.back().entries.clear();
    runs.back().attempts.clear();
    for (jobs::Start& start : runs.back().starts) start.graph.clear();
  }
  return request.json ? fmt::format("{{\"runs\": [{}]}}\n", join(objects, ",\n ")) : jobs::format_runs(runs);
}

void cancel_run(const jobs::History& history, const std::stop_token& stop) {
  const pid_t runner = history.cancel();
  while (history.runner() == runner) pause_for(Duration(20), stop);
  const jobs::Run run = last_run_over(history).value_or(jobs::Run());
  if (run.state == jobs::State::kSucceeded || run.state == jobs::State::kFailed)
    throw Error(Fault::kOperatorAction, fmt::format(R"(run {} of "{}" has {} before it could be cancelled)",
                                                    run.number, history.job(), jobs::state_name(run.state)));
}

}  // namespace tailrace::daemon

// `tailrace flow`.

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/commands/flow_reports.h"
#include "cli/jobs/job_environment.h"
#include "daemon/signals.h"
#include "flows/execution.h"
#include "jobs/variables.h"
#include "model/json.h"

namespace tailrace::cli {
namespace {

// Keeps the first rows, and then ends the flow.
class Sampler final : public flows::Receiver {
 public:
  Sampler(std::size_t most, std::stop_source stop) : most_(most), stop_(std::move(stop)) {}

  void take(flows::Row row) override {
    if (!is_full()) flows::put_row(rows_.emplace_back(), row);
    if (is_full()) stop_.request_stop();
  }
  void end() override {}

  [[nodiscard]] bool is_full() const { return rows_.size() == most_; }
  [[nodiscard]] const std::vector<std::string>& rows() const { return rows_; }

 private:
  std::size_t most_;
  std::stop_source stop_;
  std::vector<std::string> rows_;
};

void preview(const flows::Flow& flow, flows::FlowContext& context, const FlowOptions& options, bool json) {
  constexpr std::size_t kMostRows = 100'000;
  const std::size_t most = parse_number<std::size_t>(options.rows).value_or(0);
  if (most == 0 || most > kMostRows)
    throw Error(Fault::kConfig, "--rows is no fit number", fmt::format("give one from 1 to {}", kMostRows));
  const flows::Link link =
      options.step.empty() ? flows::Link{flow.steps.back().name} : flows::Link::of(options.step);
  context.is_preview = true;
  const flows::Plan plan(flows::steps_up_to(flow, link), context);
  Sampler sampler(most, context.stop);
  // The others that read errors are not run, but those rows must not fail the preview.
  Sampler ignored(0, std::stop_source(std::nostopstate));
  for (const flows::StepDefinition& step : flow.steps) {
    for (const flows::Link& input : step.from) {
      if (input.outlet == "errors" && plan.has(input.step) && !plan.has(step.name))
        plan.outlet(input).receivers.push_back(&ignored);
    }
  }
  flows::Outlet& outlet = plan.outlet(link);
  outlet.receivers = {&sampler};
  try {
    flows::execute(plan, context, {.batch_bytes = 1});
  } catch (const Interrupted&) {
    if (!sampler.is_full()) throw;
  }
  print_result(format_rows(outlet.fields, sampler.rows(), json));
}

// A bad row at the start of a file fails the check as it would the run, unless a step takes such rows.
void inspect_files(const flows::Plan& plan) {
  Sampler ignored(0, std::stop_source(std::nostopstate));
  for (const auto& stage : plan.stages()) {
    for (const flows::Link& input : stage->definition.from) plan.outlet(input).receivers = {&ignored};
  }
  for (const auto& stage : plan.stages()) {
    try {
      stage->step->inspect();
    } catch (const Error& error) {
      throw error.within(fmt::format(R"(step "{}")", stage->definition.name));
    }
  }
}

std::vector<std::string> secrets_of(const flows::Flow& flow) {
  jobs::Job job;
  for (const flows::StepDefinition& step : flow.steps)
    job.whole.script.parameters.insert(step.script->parameters.begin(), step.script->parameters.end());
  jobs::add_secrets(job);
  return job.whole.secrets;
}

void carry_out(const flows::Flow& flow, flows::FlowContext& context, const FlowOptions& options, bool json) {
  if (options.action == FlowAction::kPreview) {
    preview(flow, context, options, json);
    return;
  }
  const flows::Plan plan = options.action == FlowAction::kCheck || options.as_written
                               ? flows::Plan(flow.steps, context)
                               : flows::optimised_plan(flow, context);
  if (options.action == FlowAction::kCheck) {
    inspect_files(plan);
    print_result(format_fields(plan, json));
  }
  if (options.action == FlowAction::kExplain)
    print_result(options.dot ? draw_plan(plan) : jobs::without_secrets(format_plan(plan), secrets_of(flow)));
  if (options.action != FlowAction::kRun) return;
  try {
    flows::execute(plan, context, {.meanwhile = [&] { log::show_progress(format_progress(plan)); }});
  } catch (const std::exception&) {
    log::show_progress({});
    throw;
  }
  log::show_progress({});
  print_result(format_step_counts(plan, json));
}

}  // namespace

int flow_command(const CommonOptions& common, const FlowOptions& options) {
  if (options.action != FlowAction::kPreview && !options.step.empty())
    throw Error(Fault::kConfig, "--step is only for preview", "the others take the whole flow");
  const config::AddedVariables properties = take_properties(options.file, daemon::config_file(common.file));
  const daemon::Signals signals(false);
  const flows::Flow flow = flows::load_flow(options.file, given_parameters(options.settings, options.values));
  flows::FlowContext context(flow, changes_opener(common.file));
  const std::stop_callback stops(signals.token(), [&] { context.stop.request_stop(); });
  try {
    carry_out(flow, context, options, common.json);
  } catch (const Interrupted&) {
    throw Error(Fault::kOperatorAction, "the flow was stopped", "what it had not committed is undone");
  }
  return 0;
}

}  // namespace tailrace::cli

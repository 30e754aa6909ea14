#include "jobs/chain.h"

#include <algorithm>

#include "flows/execution.h"

namespace tailrace::jobs {
namespace {

// A step that the optimiser has added goes under the name of the query that it stands for, or else is left
// out.
std::vector<StepCounts> counts_of(const flows::Plan& plan) {
  std::map<std::string, flows::Link> aliases;
  std::vector<StepCounts> steps;
  for (const auto& stage : plan.stages()) {
    flows::StepDefinition shown = stage->definition;
    for (flows::Link& link : shown.from) {
      if (aliases.contains(link.step)) link = aliases.at(link.step);
    }
    if (shown.name.ends_with("fields") && shown.node == nullptr) {
      const flows::Link& alias = aliases[shown.name] =
          shown.from.empty() ? flows::Link{stage->replaces.back()} : shown.from[0];
      if (!shown.from.empty()) continue;
      shown.name = alias.step;
    }
    StepCounts& step = steps.emplace_back(uncounted(shown));
    if (!stage->replaces.empty()) step.kind = "in SQL";
    step.in = stage->step->rows_seen();
    step.out = stage->step->outlets()[0].rows.get();
    step.errors = stage->step->outlets()[1].rows.get();
  }
  return steps;
}

// Each note adds a line to the journal, so they grow rarer as the flow goes on.
void execute_and_note(const flows::Plan& plan, flows::FlowContext& context, const EntryContext& task) {
  const auto note = [&] {
    if (task.entry.kind->name != "flow" || task.entry.options.flag("per_row")) return;
    task.journal.note(task.path, counts_of(plan));
  };
  const Clock::time_point began = Clock::now();
  Clock::time_point due = began;
  const auto now_and_then = [&] {
    if (Clock::now() < due) return;
    note();
    due = Clock::now() + std::max<Clock::duration>(std::chrono::seconds(1), (Clock::now() - began) / 100);
  };
  try {
    flows::execute(plan, context, {.meanwhile = now_and_then});
  } catch (const std::exception&) {
    note();
    throw;
  }
  note();
}

}  // namespace

StepCounts uncounted(const flows::StepDefinition& step) {
  std::vector<std::string> links;
  std::ranges::transform(step.from, std::back_inserter(links), &flows::Link::text);
  return {step.name, std::string(step.kind->name), join(links, " ")};
}

Outcome run_flow(const flows::Flow& flow, const EntryContext& task) {
  flows::FlowContext context(flow, task.job.open_changes);
  const std::stop_callback pass_on_stop(task.stop, [&] { context.stop.request_stop(); });
  const flows::Plan plan = flows::optimised_plan(flow, context);
  std::optional<flows::Collector> collector;
  if (!flow.output.empty()) collector.emplace(plan.outlet({flow.output}));
  execute_and_note(plan, context, task);
  Outcome outcome;
  if (collector) outcome.rows = std::move(collector->rows());
  std::optional<std::uint64_t> written;
  for (const auto& stage : plan.stages()) {
    if (stage->definition.kind->execution == flows::ExecutionClass::kWrites)
      written = written.value_or(0) + stage->step->outlets()[0].rows.get();
  }
  outcome.count = written.value_or(outcome.rows ? outcome.rows->count : 0);
  return outcome;
}

Chain& Chain::add(std::string_view kind, const config::Options& options) {
  return add(std::make_shared<flows::StepKind>(
                 *std::ranges::find(flows::step_kinds(), kind, &flows::StepKind::name)),
             options);
}

Chain& Chain::add(std::shared_ptr<const flows::StepKind> kind, const config::Options& options) {
  flows::StepDefinition step{
      .name = std::string(kind->name), .kind = std::move(kind), .options = options, .script = script_};
  step.options.add_defaults(step.kind->options);
  if (!flow_.steps.empty()) step.from = {{flow_.steps.back().name}};
  flow_.steps.push_back(std::move(step));
  return *this;
}

flows::Rows Chain::collect() {
  flow_.output = flow_.steps.back().name;
  return run().rows.value_or(flows::Rows());
}

}  // namespace tailrace::jobs

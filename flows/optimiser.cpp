// Changes how a flow runs, and not what it gives.

#include <algorithm>
#include <map>

#include "flows/formulas.h"
#include "flows/plan.h"
#include "flows/sql/relation.h"
#include "flows/steps/filter.h"
#include "flows/steps/query.h"

namespace tailrace::flows {
namespace {

// The stage that gives all its rows to this link and to nothing else, if there is one.
Stage* private_input(const Plan& plan, const Link& link) {
  Stage& input = plan.stage(link.step);
  return link.outlet.empty() && plan.readers_of(input).size() == 1 ? &input : nullptr;
}

bool move_ahead(const Plan& plan, Stage& stage, const Filter& filter) {
  StepDefinition& moved = stage.definition;
  Stage* const before = private_input(plan, moved.from[0]);
  for (std::size_t input = 0; before != nullptr && input < before->definition.from.size(); ++input) {
    if (!before->step->lets_filter_pass(input, filter.names(), filter.is_safe())) continue;
    for (Stage* const reader : plan.readers_of(stage))
      std::ranges::replace(reader->definition.from, Link{moved.name}, moved.from[0]);
    moved.from[0] = std::exchange(before->definition.from[input], {moved.name});
    before->definition.distributes = std::exchange(moved.distributes, false);
    return true;
  }
  return false;
}

bool move_filters(const Plan& plan) {
  bool has_moved = false;
  for (const std::unique_ptr<Stage>& stage : plan.stages()) {
    const auto* const filter = dynamic_cast<const Filter*>(stage->step.get());
    while (filter != nullptr && !plan.has_side_readers(*stage) && move_ahead(plan, *stage, *filter))
      has_moved = true;
  }
  return has_moved;
}

// Has `link` go through a select step, unless all or none of its fields are wanted.
void narrow(const Plan& plan, Stage& reader, std::size_t input, const Step::Wanted& wanted,
            std::vector<StepDefinition>& added) {
  Link& link = reader.definition.from[input];
  const Fields& fields = plan.outlet(link).fields;
  std::vector<std::string> kept = names_of(fields);
  std::erase_if(kept, [&](const std::string& name) { return wanted && !wanted->contains(name); });
  if (kept.empty() || kept.size() == fields.size() || plan.stage(link.step).definition.distributes) return;
  StepDefinition& select = added.emplace_back(StepDefinition{
      .name = reader.definition.name + (input == 0 ? ":fields" : ":other-fields"),
      .kind = std::make_shared<StepKind>(*std::ranges::find(step_kinds(), "select", &StepKind::name)),
      .from = {link},
      .script = reader.definition.script});
  select.options.set("fields", {.names = kept});
  link = {select.name};
}

// Returns the steps that drop fields before a step keeps them, or as soon as a database has given them.
std::vector<StepDefinition> move_projections(const Plan& plan) {
  std::vector<StepDefinition> added;
  std::map<std::string, Step::Wanted> wanted;  // Of each step's main outlet.
  for (std::size_t at = plan.stages().size(); at-- > 0;) {
    Stage& stage = *plan.stages()[at];
    const Step::Wanted& own = wanted[stage.definition.name];
    const bool needs_all = plan.has_side_readers(stage);
    for (std::size_t input = 0; input < stage.definition.from.size(); ++input) {
      const Link link = stage.definition.from[input];
      const Step::Wanted needs = needs_all ? std::nullopt : stage.step->needs(input, own);
      Step::Wanted& all = wanted.try_emplace(link.step, Names()).first->second;
      all = needs ? with_names(all, {needs->begin(), needs->end()}) : std::nullopt;
      const bool is_read = dynamic_cast<const Query*>(plan.stage(link.step).step.get()) != nullptr;
      if ((stage.definition.kind->execution == ExecutionClass::kKeeps || is_read) &&
          stage.definition.kind->name != "select")
        narrow(plan, stage, input, needs, added);
    }
  }
  return added;
}

// The stages of its inputs, if each is a query of one database that nothing else reads.
std::vector<Stage*> query_inputs(const Plan& plan, const Stage& stage) {
  std::vector<Stage*> inputs;
  for (const Link& link : stage.definition.from) {
    inputs.push_back(private_input(plan, link));
    if (inputs.back() == nullptr || dynamic_cast<Query*>(inputs.back()->step.get()) == nullptr) return {};
  }
  return inputs;
}

// Returns the stages whose work `stage` has taken over.
std::vector<Stage*> push_down(const Plan& plan, Stage& stage, FlowContext& context) {
  std::vector<Stage*> inputs = query_inputs(plan, stage);
  if (inputs.empty() || inputs.size() > 2 || plan.has_side_readers(stage)) return {};
  Relation relation = dynamic_cast<Query&>(*inputs[0]->step).relation();
  const Relation* const second =
      inputs.size() == 2 ? &dynamic_cast<Query&>(*inputs[1]->step).relation() : nullptr;
  if (relation.is_full() || (second != nullptr && (second->session != relation.session || second->is_full())))
    return {};
  const auto is_sound = [&] {
    return relation.has_sound_values() && (second == nullptr || second->has_sound_values());
  };
  if (plan.readers_of(stage).empty() && stage.definition.kind->name == "insert" && is_sound() &&
      stage.step->absorb(relation))
    return inputs;
  if (!stage.step->push_down(relation, second) || !is_sound()) return {};
  relation.fields = stage.step->fields();
  stage.step = std::make_unique<Query>(Setup{stage.definition, stage.definition.options, {}, context},
                                       std::move(relation));
  return inputs;
}

void push_all_down(Plan& plan, FlowContext& context) {
  for (const StepDefinition& each : plan.definitions()) {
    Stage& stage = plan.stage(each.name);
    for (const Stage* const input : push_down(plan, stage, context)) {
      stage.definition.from.clear();
      std::ranges::copy(input->replaces, std::back_inserter(stage.replaces));
      stage.replaces.push_back(input->definition.name);
      plan.remove(stage.replaces.back());
    }
  }
}

}  // namespace

Plan optimised_plan(const Flow& flow, FlowContext& context) {
  Plan plan(flow.steps, context);
  const auto plan_again = [&](std::vector<StepDefinition> steps) {
    const std::vector<StepDefinition> present = plan.definitions();
    steps.insert(steps.end(), present.begin(), present.end());
    order_steps(steps);
    plan = Plan(steps, context);
  };
  if (move_filters(plan)) plan_again({});
  if (const std::vector<StepDefinition> added = move_projections(plan); !added.empty()) plan_again(added);
  push_all_down(plan, context);
  for (const std::unique_ptr<Stage>& stage : plan.stages()) {
    const StepDefinition& step = stage->definition;
    if (step.from.size() != 1 || step.kind->execution != ExecutionClass::kRow) continue;
    const StepDefinition& input = plan.stage(step.from[0].step).definition;
    stage->is_fused =
        input.kind->execution == ExecutionClass::kRow && !input.from.empty() && !input.distributes;
  }
  return plan;
}

}  // namespace tailrace::flows

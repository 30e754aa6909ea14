#include "flows/plan.h"

#include <fmt/core.h>

#include <algorithm>

namespace tailrace::flows {
namespace {

void check_fields(const StepDefinition& definition, const Fields& fields) {
  if (fields.size() > kMostFields)
    throw definition.options.error(
        "name", fmt::format(R"(step "{}" would give more than {} fields)", definition.name, kMostFields),
        "name those that are needed");
  Names seen;
  for (const Field& field : fields) {
    if (!field.name.empty() && seen.insert(field.name).second) continue;
    throw definition.options.error(
        "name",
        fmt::format(R"(step "{}" would give two fields called "{}", or one without a name)", definition.name,
                    field.name),
        "rename or drop one of them; a join or a lookup takes a prefix");
  }
}

std::unique_ptr<Step> make_checked(const Setup& setup) {
  const StepDefinition& definition = setup.definition;
  try {
    const StepKind& kind = *definition.kind;
    std::unique_ptr<Step> step = setup.context.is_preview && kind.execution == ExecutionClass::kWrites
                                     ? kind.make_stand_in(setup)
                                     : kind.make(setup);
    require(
        std::ranges::equal(step->outlets(), kind.ports.outlet_names(definition.options), {}, &Outlet::name));
    for (Field& field : step->outlets()[0].fields) {
      if (field.type.kind == Kind::kNull) field.type = kTextType;
    }
    for (const Outlet& outlet : step->outlets()) check_fields(definition, outlet.fields);
    return step;
  } catch (const Error& error) {
    if (error.fault() == Fault::kConfig) throw;
    throw error.within(fmt::format(R"({}: step "{}")", definition.options.place("name"), definition.name));
  }
}

}  // namespace

Plan::Plan(const std::vector<StepDefinition>& definitions, FlowContext& context) {
  context.begin_plan();
  for (const StepDefinition& each : definitions) {
    auto stage = std::make_unique<Stage>();
    stage->definition = each;
    Setup setup{stage->definition, stage->definition.options, {}, context};
    for (const Link& link : each.from) {
      try {
        setup.inputs.push_back(outlet(link).fields);
      } catch (const Error& error) {
        throw each.options.error("from", error);
      }
    }
    stage->step = make_checked(setup);
    stages_.push_back(std::move(stage));
  }
}

bool Plan::has(const std::string& name) const {
  return std::ranges::any_of(stages_, [&](const auto& each) { return each->definition.name == name; });
}

Stage& Plan::stage(const std::string& name) const {
  const auto found =
      std::ranges::find_if(stages_, [&](const auto& each) { return each->definition.name == name; });
  require(found != stages_.end());
  return **found;
}

Outlet& Plan::outlet(const Link& link) const {
  std::vector<std::string> known;
  for (Outlet& each : stage(link.step).step->outlets()) {
    if (each.name == link.outlet) return each;
    if (!each.name.empty()) known.push_back(each.name);
  }
  throw Error(Fault::kConfig, fmt::format(R"(step "{}" has no outlet "{}")", link.step, link.outlet),
              config::suggest(link.outlet, known));
}

std::vector<Stage*> Plan::readers_of(const Stage& stage) const {
  std::vector<Stage*> readers;
  for (const std::unique_ptr<Stage>& each : stages_) {
    for (const Link& link : each->definition.from) {
      if (link.step == stage.definition.name) readers.push_back(each.get());
    }
  }
  return readers;
}

bool Plan::has_side_readers(const Stage& stage) const {
  const auto is_side = [&](const Link& link) {
    return link.step == stage.definition.name && !link.outlet.empty();
  };
  return std::ranges::any_of(
      stages_, [&](const auto& each) { return std::ranges::any_of(each->definition.from, is_side); });
}

std::vector<StepDefinition> Plan::definitions() const {
  std::vector<StepDefinition> all;
  all.reserve(stages_.size());
  for (const std::unique_ptr<Stage>& each : stages_) all.push_back(each->definition);
  return all;
}

void Plan::remove(const std::string& name) {
  std::erase_if(stages_, [&](const auto& each) { return each->definition.name == name; });
}

std::vector<StepDefinition> steps_up_to(const Flow& flow, const Link& link) {
  std::vector<StepDefinition> kept;
  std::vector<std::string> known;
  Names wanted = {link.step};
  for (std::size_t at = flow.steps.size(); at-- > 0;) {
    const StepDefinition& step = flow.steps[at];
    known.push_back(step.name);
    if (!wanted.contains(step.name)) continue;
    kept.insert(kept.begin(), step);
    for (const Link& input : step.from) wanted.insert(input.step);
  }
  if (kept.empty())
    throw Error(Fault::kConfig, fmt::format(R"(there is no step "{}")", link.step),
                config::suggest(link.step, known));
  return kept;
}

}  // namespace tailrace::flows

#pragma once

#include <memory>
#include <string>
#include <vector>

#include "flows/step.h"

namespace tailrace::flows {

struct Stage {
  StepDefinition definition;
  std::unique_ptr<Step> step;
  bool is_fused = false;              // It runs in the thread of its input.
  std::vector<std::string> replaces;  // The steps whose work its SQL does.
};

// The steps of a flow, made and checked. Each follows those that it reads.
class Plan {
 public:
  // It reads catalogs and the headers of files, and changes nothing.
  Plan(const std::vector<StepDefinition>& definitions, FlowContext& context);

  [[nodiscard]] const std::vector<std::unique_ptr<Stage>>& stages() const { return stages_; }
  [[nodiscard]] bool has(const std::string& name) const;
  [[nodiscard]] Stage& stage(const std::string& name) const;
  // Throws if there is none.
  [[nodiscard]] Outlet& outlet(const Link& link) const;
  // Of any of its outlets. A stage stands once for each of its links.
  [[nodiscard]] std::vector<Stage*> readers_of(const Stage& stage) const;
  // Whether a step reads another outlet than its main one.
  [[nodiscard]] bool has_side_readers(const Stage& stage) const;
  [[nodiscard]] std::vector<StepDefinition> definitions() const;

  void remove(const std::string& name);

 private:
  std::vector<std::unique_ptr<Stage>> stages_;
};

// Moves filters and projections early, hands to the databases what they can do, and fuses row steps. Whenever
// the flow succeeds without that, it gives the same rows with it.
[[nodiscard]] Plan optimised_plan(const Flow& flow, FlowContext& context);

// Those that `link` depends on.
[[nodiscard]] std::vector<StepDefinition> steps_up_to(const Flow& flow, const Link& link);

}  // namespace tailrace::flows

#pragma once

#include <functional>

#include "flows/plan.h"

namespace tailrace::flows {

struct RunSettings {
  std::size_t batch_bytes = std::size_t{128} << 10U;
  std::function<void()> meanwhile;  // Called a few times a second.
};

// Runs all steps at once, and then commits. If it throws, which is Interrupted after a stop request, what was
// not committed is undone as the plan and the context end.
void execute(const Plan& plan, FlowContext& context, const RunSettings& settings);

}  // namespace tailrace::flows

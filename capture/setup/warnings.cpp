#include "capture/setup/warnings.h"

#include <algorithm>

#include "capture/strategy.h"
#include "capture/trigger/objects.h"

namespace tailrace::capture {
namespace {

std::string warning_key(std::string_view strategy) { return "warning/" + std::string(strategy); }

}  // namespace

std::vector<std::string> find_warnings(const SourceContext& context, const std::vector<Plan>& plans) {
  const auto uses = [&](std::string_view strategy) {
    return std::ranges::any_of(
        plans, [&](const Plan& plan) { return !plan.problem && plan.strategy() == strategy; });
  };
  std::vector<std::string> warnings;
  for (const StrategyKind& kind : strategies()) {
    if (kind.warning != nullptr && uses(kind.spec.name)) warnings.push_back(kind.warning(context));
  }
  if (uses("trigger")) warnings.push_back(triggers_of(context)->warning());
  std::erase(warnings, "");
  return warnings;
}

void save_warning(stream::Stream& stream, std::string_view strategy, const std::string& warning) {
  const std::string entry_key = warning_key(strategy);
  if (stream.metadata(entry_key).value_or("") != warning) stream.save_metadata(entry_key, warning);
}

std::vector<std::string> saved_warnings(const stream::Stream& stream) {
  std::vector<std::string> warnings;
  for (const StrategyKind& kind : strategies()) {
    const bool is_in_use = !stream.metadata(owner_key(kind)).value_or("").empty();
    if (is_in_use) warnings.push_back(stream.metadata(warning_key(kind.spec.name)).value_or(""));
  }
  warnings.push_back(stream.metadata(warning_key(kFallbackWarning)).value_or(""));
  std::erase(warnings, "");
  return warnings;
}

}  // namespace tailrace::capture

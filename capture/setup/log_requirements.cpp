#include "capture/setup/log_requirements.h"

#include <fmt/core.h>

#include "base/text.h"

namespace tailrace::capture {

Error unfit_for_log(const std::string& message, const std::string& hint) {
  return {Fault::kOperatorAction, message, hint + R"(; or use capture = "compare")"};
}

void check_fit_for_log(const Plan& plan) {
  const std::vector<std::string> key = plan.schema.key_names();
  if (plan.info.kind == db::TableKind::kView)
    throw unfit_for_log("a view or foreign table is not in the log", "capture the tables behind it");
  // Scans find the keys that its heirs repeat.
  const db::TableInfo alone{.keys = plan.info.keys};
  if (!key.empty() && (!alone.is_unique(key, false) || plan.info.any_nullable(key))) {
    throw unfit_for_log(fmt::format("nothing keeps the key ({}) unique and NOT NULL at all times", join(key)),
                        "make it the primary key, or add NOT NULL and a unique index");
  }
}

void UnmetRequirements::need(bool holds, const std::string& fault, const std::string& remedy) {
  if (holds) return;
  faults_.push_back(fault);
  remedies_.push_back(remedy);
}

void UnmetRequirements::raise() const {
  if (!faults_.empty())
    throw unfit_for_log("the log cannot be read: " + join(faults_, "; "), join(remedies_, "; "));
}

}  // namespace tailrace::capture

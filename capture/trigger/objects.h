#pragma once

#include <memory>
#include <string>
#include <vector>

#include "capture/plan.h"

// For capture = "trigger": what it needs in a source, and how an administrator provides that.
namespace tailrace::capture {

[[nodiscard]] std::string trigger_owner(const SourceContext& context);
// They change nothing if create_objects is false.
[[nodiscard]] std::unique_ptr<db::Triggers> triggers_of(const SourceContext& context);

void check_triggers(const SourceContext& context, const std::vector<Plan*>& plans);
void set_up_triggers(const SourceContext& context, const std::vector<Plan*>& plans, db::Script& script);
void tear_down_triggers(const SourceContext& context, db::Script& script);

}  // namespace tailrace::capture

#pragma once

#include <string>

#include "capture/plan.h"

namespace tailrace::capture::wal {

// Empty if the server limits how much of its log a slot may hold, and keeps the catalog's rows for it.
[[nodiscard]] std::string slot_limit_warning(const SourceContext& context);

}  // namespace tailrace::capture::wal

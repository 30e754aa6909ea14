#pragma once

#include <functional>

#include "capture/keyless/visibility.h"
#include "capture/plan.h"

namespace tailrace::capture::wal {

// As Strategy::read_at_snapshot().
[[nodiscard]] VisibilityOf read_beside_log(const SourceContext& context, const std::function<void()>& read);

}  // namespace tailrace::capture::wal

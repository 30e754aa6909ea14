#pragma once

#include <functional>

#include "capture/keyless/visibility.h"
#include "capture/plan.h"

namespace tailrace::capture::binlog {

// As Strategy::read_at_snapshot().
[[nodiscard]] LogTie read_beside_log(const SourceContext& context, const TableName& table,
                                     const std::function<void()>& read);

}  // namespace tailrace::capture::binlog

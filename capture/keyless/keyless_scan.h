#pragma once

#include <memory>

#include "capture/scan/table_scan.h"

namespace tailrace::capture {

// The scan of a table without a key. There is no key to go on from, so all rows are read from one snapshot,
// and a scan that is interrupted begins again.
[[nodiscard]] std::shared_ptr<TableScan> keyless_scan(ScanContext& context, Strategy& strategy, Table& table);

}  // namespace tailrace::capture

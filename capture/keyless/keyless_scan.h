#pragma once

#include "capture/strategy.h"

namespace tailrace::capture {

// The same as scan_chunk() for a table without a key, in one step. There is no key to go on from, so all rows
// are read from one snapshot, and a scan that is interrupted begins again.
bool scan_keyless(const Context& context, Strategy& strategy, Table& table);

}  // namespace tailrace::capture

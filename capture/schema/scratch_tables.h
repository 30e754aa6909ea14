#pragma once

#include <vector>

#include "db/table_info.h"

namespace tailrace::capture {

// Keeps wildcards off the copies and logs that online schema tools make beside a table. Each would get a
// target that nobody wants, and our triggers on a copy would get in the tool's way.
void hide_scratch_tables(std::vector<db::ListedTable>& tables);

}  // namespace tailrace::capture

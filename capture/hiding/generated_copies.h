#pragma once

#include "capture/plan.h"

namespace tailrace::capture {

// Throws if a generated column is computed from a hidden one, and the options neither hide it nor ask for it.
// Such a column is often a copy in another form, as a lowercased address or a search vector is.
void check_generated_copies(db::Database& database, const Plan& plan);

}  // namespace tailrace::capture

#pragma once

#include <string>

#include "capture/plan.h"
#include "capture/schema/alignment.h"
#include "stream/stream.h"

namespace tailrace::capture {

// The planned schema as the next version of `last`: a column that goes on keeps its id, also under another
// name or with a wider or narrower type. It equals `last` if nothing has changed. It may read some rows.
[[nodiscard]] Schema evolve(const Schema& last, const Plan& plan, db::Database& database,
                            const stream::Stream& stream, std::span<const NameChanges> logged = {});

// In words, how the columns and keys of two versions differ; empty if they do not.
[[nodiscard]] std::string describe_change(const Schema& before, const Schema& after);

}  // namespace tailrace::capture

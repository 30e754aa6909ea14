#pragma once

#include <string>
#include <vector>

#include "capture/plan.h"
#include "stream/stream.h"

// Finds the columns that a plan shows in the clear, although they may hold what was hidden under another
// name.
namespace tailrace::capture {

struct Suspect {
  std::string column;
  TableName table;  // Where the hidden column was.
  std::string hidden;
};

// `now` is the plan's table, and `before` what that table was, perhaps under another name. Where the catalog
// cannot tell, some rows of the source are read.
[[nodiscard]] std::vector<Suspect> suspects_after_change(const SourceContext& context,
                                                         const stream::Stream& stream, const Plan& plan,
                                                         const stream::SourceTable& before,
                                                         const stream::SourceTable& now);

// For a table that is new to us, and may be a copy of `other`. With `is_gone`, the source has lost that one.
[[nodiscard]] std::vector<Suspect> suspects_in_copy(const stream::SourceTable& other, bool is_gone,
                                                    const stream::SourceTable& now);

}  // namespace tailrace::capture

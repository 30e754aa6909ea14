#pragma once

#include "capture/plan.h"
#include "stream/catalog/hidden_columns.h"

// Where the catalog does not number columns, a rename may pass for a dropped column and a new one. That is
// harmless until the new one is hidden: its values then still stand under the old name.
namespace tailrace::capture {

// The plan's table. Each new column in the place of one that `before` had gets that one's names as its former
// ones. `before` is null for a table that is new to us.
[[nodiscard]] stream::SourceTable source_table_of(const Plan& plan, const stream::SourceTable* before);

// Whether the same columns stand ahead of `column` in `now` that stood ahead of `old` in `before`. Those that
// either table lacks do not count.
[[nodiscard]] bool has_place_of(const stream::SourceTable& now, const std::string& column,
                                const stream::SourceTable& before, const std::string& old);

}  // namespace tailrace::capture

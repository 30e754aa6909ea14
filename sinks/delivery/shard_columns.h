#pragma once

#include <vector>

#include "sinks/delivery/target_state.h"

// Among shards, a target's column belongs to its name and not to one table. So no shard's migration renames
// or replaces it: the shard's own rows have to follow instead.
namespace tailrace::sinks {

// The columns that the table's rows must leave, as it has lost them since the version `before`. Past
// versions and events keep their values, and hidden columns are not dealt with here.
[[nodiscard]] std::vector<VacatedColumn> vacated_columns(const stream::Stream& stream,
                                                         const AssessedTable& assessed, const Schema& before);

// Whether a column that is new since `before` has a name that the table had earlier. The target may then hold
// old values where the table has NULL, which no event would replace.
[[nodiscard]] bool reuses_a_column(const stream::Stream& stream, const AssessedTable& assessed,
                                   const Schema& before);

}  // namespace tailrace::sinks

#pragma once

#include <vector>

#include "capture/plan.h"
#include "stream/stream.h"

namespace tailrace::capture {

// For each planned column, the stored one that it continues, or null.
using Ancestors = std::vector<const Column*>;

// Whether the stored column copies one that the source no longer has, and no logged statement has dropped.
[[nodiscard]] bool has_vanished(const Schema& stored, const Column& column, const Plan& plan);

// Where a catalog has no column numbers, a rename looks like a drop and an addition. Taking those for a
// rename would overwrite a column of the targets, so the rows decide: a new column continues a vanished one
// if it holds its values. Likewise, one that has changed its place and lost its values is a new one.
void find_renames(const Schema& stored, const Plan& plan, db::Database& database,
                  const stream::Stream& stream, Ancestors& ancestors);

}  // namespace tailrace::capture

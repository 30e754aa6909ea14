#pragma once

#include "sinks/sink.h"
#include "sinks/sql/shape.h"

namespace tailrace::sinks {

// Completes `next` with what depends on the target's rows: for each of its handovers, what becomes of the old
// values, and whether a column that is gone was the twin of a key. It changes nothing in the target.
void plan_replacements(const Route& route, db::Database& database, const db::TableInfo& table,
                       const TargetSpec& spec, const Schema& layout, Reshaping& next);

}  // namespace tailrace::sinks

#pragma once

#include "db/engine.h"

namespace tailrace::sinks {

// Whether a column of the type `target` in that engine holds what the source's type declares, although the
// two engines spell their types differently.
[[nodiscard]] bool holds_declared(const db::Engine& engine, const Type& target, const Type& source);

}  // namespace tailrace::sinks

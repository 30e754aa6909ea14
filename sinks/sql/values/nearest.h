#pragma once

#include <functional>
#include <string>

#include "model/type.h"

namespace tailrace::sinks {

using HoldsValue = std::function<bool(const Value&)>;

// The value nearest to `value` that a column of `type` holds, or NULL if none is near, as none is to NaN. It
// depends on nothing else, so a comparison finds what a write has stored. It may borrow `scratch`.
[[nodiscard]] Value nearest_value(const Value& value, const Type& type, const HoldsValue& holds,
                                  std::string& scratch);

}  // namespace tailrace::sinks

#pragma once

#include <optional>
#include <string>

#include "model/schema.h"

namespace tailrace::sinks {

// The same value as one of a column of `type`, or nothing if that type does not hold it exactly. A timestamp
// without a zone counts as one in UTC. The result may borrow `value` or `scratch`.
[[nodiscard]] std::optional<Value> convert_exactly(const Value& value, const Type& type,
                                                   std::string& scratch);

}  // namespace tailrace::sinks

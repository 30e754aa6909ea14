#pragma once

#include <string>

#include "model/value.h"

namespace tailrace::transform {

// A value for a cell of format_table(): short, and without control characters.
[[nodiscard]] std::string as_cell(const Value& value);

}  // namespace tailrace::transform

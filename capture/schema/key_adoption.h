#pragma once

#include "capture/strategy.h"

namespace tailrace::capture {

// Whether a plan under another key may replace the stored version.
enum class NewKey : std::uint8_t { kAdopted, kRefused };

// Gives the table the version that its plan asks for, and stores that if it is new. `log` is its strategy if
// that reads a log. Throws if the table cannot go on under the plan, and then leaves its version as it was.
void adopt_schema(const Context& context, Table& table, Strategy* log, NewKey new_key);

}  // namespace tailrace::capture

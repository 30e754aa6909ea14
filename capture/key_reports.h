#pragma once

#include <span>
#include <string>

#include "capture/strategy.h"

namespace tailrace::capture {

// Puts into the batch builder what the table now holds under a first part of `keys`, in their order, and
// returns how long that part is. Keys may repeat. One that has a NULL is passed over.
std::size_t report_keys(const Context& context, const Table& table, std::span<const std::string> keys);

}  // namespace tailrace::capture

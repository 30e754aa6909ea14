#pragma once

#include <string_view>
#include <vector>

#include "base/error.h"

namespace tailrace::cli {

// Writes to standard output, and throws if that fails.
void print_result(std::string_view text);
// Writes to standard error, and returns the exit status.
int print_errors(const std::vector<Error>& errors);

}  // namespace tailrace::cli

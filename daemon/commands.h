#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "daemon/retry.h"
#include "daemon/tail.h"

// Each command returns the exit status, or throws Error. `file` is the value of -c.
namespace tailrace::daemon {

int run_command(const std::string& file, Mode mode, bool json);
int check_command(const std::string& file);
int tail_command(const std::string& file, TailRequest request, bool follow);
int demo_command();

// Writes to standard output, and throws if that fails.
void print_result(std::string_view text);

// Rows of cells as aligned columns.
[[nodiscard]] std::string format_table(const std::vector<std::vector<std::string>>& rows);

}  // namespace tailrace::daemon

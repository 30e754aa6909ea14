#include "cli/output.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>

#include "daemon/retry.h"

namespace tailrace::cli {

void print_result(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0) return;
  throw Error(Fault::kOperatorAction, os_error("write to standard output").what());
}

int print_errors(const std::vector<Error>& errors) {
  int status = 0;
  for (const Error& error : errors) {
    fmt::print(stderr, "{}\n", error.describe());
    status = std::max(status, daemon::exit_status(error.fault()));
  }
  return status;
}

}  // namespace tailrace::cli

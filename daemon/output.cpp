// What commands print.

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>

#include "daemon/commands.h"

namespace tailrace::daemon {

void print_result(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0) return;
  throw Error(Fault::kNeedsPerson, os_error("write to standard output").what());
}

std::string format_table(const std::vector<std::vector<std::string>>& rows) {
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t at = 0; at < row.size(); ++at) widths[at] = std::max(widths[at], row[at].size());
  }
  std::string text;
  for (const auto& row : rows) {
    for (std::size_t at = 0; at + 1 < row.size(); ++at) text += fmt::format("{:<{}}  ", row[at], widths[at]);
    text += row.back() + "\n";
  }
  return text;
}

}  // namespace tailrace::daemon

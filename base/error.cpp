#include "base/error.h"

#include <fmt/core.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>
#include <utility>

namespace tailrace {

Error::Error(Fault fault, const std::string& message, std::string hint)
    : std::runtime_error(message), fault_(fault), hint_(std::move(hint)) {}

Error Error::within(std::string_view place) const {
  return {fault_, fmt::format("{}: {}", place, what()), hint_};
}

std::string Error::describe() const {
  return hint_.empty() ? what() : fmt::format("{}\n  hint: {}", what(), hint_);
}

void keep_graver(std::optional<Error>& gravest, const std::optional<Error>& error) {
  if (error && (!gravest || gravest->fault() < error->fault())) gravest = error;
}

Error os_error(std::string_view action) {
  const int code = errno;
  const std::string message = fmt::format("cannot {}: {}", action, std::generic_category().message(code));
  if (code == ENOSPC || code == EDQUOT) return {Fault::kTransient, message, "free some disk space"};
  return {Fault::kOperatorAction, message, "check that the path exists and that this user may use it"};
}

void require(bool holds, std::source_location where) {
  if (holds) return;
  fmt::print(stderr, "tailrace: broken invariant at {}:{}\n", where.file_name(), where.line());
  std::abort();
}

}  // namespace tailrace

#include "model/format.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"

namespace tailrace {

void check_format(std::string_view what, std::string_view found) {
  if (parse_number<int>(found) == kFormatVersion) return;
  throw Error(Fault::kOperatorAction,
              fmt::format("{} has format {}, but this version knows format {}", what, found, kFormatVersion),
              "run the Tailrace version that wrote it, or a newer one");
}

void check_metadata_format(std::string_view what, const std::map<std::string, std::string>& notes) {
  if (const auto format = notes.find("format"); format != notes.end()) check_format(what, format->second);
}

}  // namespace tailrace

#include "model/format.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"

namespace tailrace {

void check_format(std::string_view what, std::string_view found, int newest) {
  if (const int format = parse_number<int>(found).value_or(0); format >= 1 && format <= newest) return;
  throw Error(Fault::kOperatorAction,
              fmt::format("{} has format {}, but this version knows format {}", what, found, newest),
              "run the Tailrace version that wrote it, or a newer one");
}

void check_metadata_format(std::string_view what, const std::map<std::string, std::string>& metadata) {
  if (const auto format = metadata.find(std::string(kFormatKey)); format != metadata.end())
    check_format(what, format->second);
}

}  // namespace tailrace

#pragma once

#include <string>
#include <vector>

#include "config/options.h"

namespace tailrace::kafka {

// The settings of a Debezium connector that its records do not show. A mode is empty until a source's option
// names it, and is never guessed.
struct ConnectorModes {
  explicit ConnectorModes(const config::Options& source);

  [[nodiscard]] static std::vector<config::OptionSpec> options();

  std::string decimals;
  std::string times;
  std::string binaries;
  std::string money_digits;

  // What stands for a value that an update has left as it was.
  std::string placeholder;
  std::string placeholder_uuid;
};

}  // namespace tailrace::kafka

#pragma once

#include <string>
#include <string_view>

#include "config/options.h"
#include "transform/expression/syntax.h"

namespace tailrace::transform {

// Calls `read` with the text of an option. A Mistake in it is thrown on with its line and column.
template <typename Read>
auto read_placed(const config::Options& options, const std::string& option, Read read) {
  try {
    return read(options.text(option));
  } catch (const Mistake& mistake) {
    throw options.error_at(option, mistake.at(), mistake.within(option));
  }
}

}  // namespace tailrace::transform

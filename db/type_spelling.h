#pragma once

#include <string>
#include <string_view>

#include "model/type.h"

namespace tailrace::db {

// A type as SQL spells it, taken apart for an engine to map: `timestamp(3) with time zone`.
struct TypeSpelling {
  explicit TypeSpelling(std::string_view sql);

  // Sets the precision and scale, or the length, as the family of `type` has them.
  void apply_sizes(Type& type) const;

  std::string name;       // In lower case, and without what stands in parentheses.
  std::string arguments;  // What stands in them.
};

}  // namespace tailrace::db

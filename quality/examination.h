#pragma once

#include <string>
#include <vector>

#include "quality/profile.h"
#include "quality/source_rows.h"
#include "quality/target.h"

namespace tailrace::quality {

struct Examined {
  std::string source;
  Schema schema;  // What is emitted.
  std::uint64_t rows = 0;
  std::uint64_t filtered = 0;
  std::vector<Profile> columns;
};

// Reads the table once. It looks only at what the transform makes of a row, so it shows no masked value.
[[nodiscard]] Examined examine(const SourceTable& table, Target& target, Findings& findings);

}  // namespace tailrace::quality

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "model/calendar.h"
#include "model/schema.h"

namespace tailrace::capture {

// How capture is doing with one source, for `status`.
struct CaptureStatus {
  struct Table {
    TableName name;
    bool in_default_space = true;
    std::string strategy;
    Instant fresh_until = 0;  // As Strategy::fresh_until().
    bool is_scanning = false;
    std::uint64_t scanned_rows = 0;
    std::uint64_t estimated_rows = 0;
    std::optional<Error> problem;
  };

  std::vector<Table> tables;
  std::optional<std::uint64_t> held_bytes;
};

}  // namespace tailrace::capture

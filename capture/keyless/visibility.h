#pragma once

#include <cstdint>
#include <functional>

#include "model/event.h"

namespace tailrace::capture {

// Whether a read of a table has seen the changes of a logged transaction.
enum class Visibility : std::uint8_t {
  kSeen,
  kUnseen,
  kUnknown,
  kByRowCount,  // It has seen such changes up to some point, which the number of its rows may tell.
};

using VisibilityOf = std::function<Visibility(const Origin&)>;

// Where a read of a table stands in the log.
struct LogTie {
  VisibilityOf visibility = nullptr;
  // What the table had before the first change that is kByRowCount, unless one before that is kUnknown.
  std::int64_t rows_before = 0;
};

}  // namespace tailrace::capture

#pragma once

#include <vector>

#include "base/error.h"
#include "capture/strategy.h"
#include "db/postgres/printing/type_printer.h"

// The server sends either all values in binary, which is cheaper for both sides, or all as text.
namespace tailrace::capture::wal {

// A value cannot be read in binary. The next start reads its transaction again, as text.
struct NeedsText : Error {
  NeedsText() : Error(Fault::kTransient, "the log has a value that must be read as text") {}
};

// Whether a stream that starts now can ask for binary.
[[nodiscard]] bool can_read_binary(const Context& context, const std::vector<Table*>& tables,
                                   db::postgres::TypePrinter& printer);

}  // namespace tailrace::capture::wal

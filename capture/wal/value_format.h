#pragma once

#include <vector>

#include "base/error.h"
#include "capture/strategy.h"
#include "db/postgres/printing/type_printer.h"

// The server sends either all values in binary, which is cheaper for both sides, or all as text.
namespace tailrace::capture::wal {

// A value cannot be read in binary. Its transaction is read again after require_text().
struct NeedsText : Error {
  NeedsText() : Error(Fault::kTransient, "the log has a value that must be read as text") {}
};

// Whether a stream that starts now can ask for binary.
[[nodiscard]] bool can_read_binary(const Context& context, const std::vector<Table*>& tables,
                                   db::postgres::TypePrinter& printer);

// Makes each stream ask for text that starts before the present end of the log.
void require_text(const Context& context);

}  // namespace tailrace::capture::wal

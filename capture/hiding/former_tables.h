#pragma once

#include <vector>

#include "stream/stream.h"

namespace tailrace::capture {

// A renamed table begins anew in the stream, and its past stays with a retired table of the old name.
struct FormerTable {
  SchemaPtr newest;
  bool is_proven = false;  // By the source's own number for the table, or by their rows.
};

// The retired tables that may be `table` under an earlier name.
[[nodiscard]] std::vector<FormerTable> former_tables(const stream::Stream& stream, const TableName& table);

}  // namespace tailrace::capture

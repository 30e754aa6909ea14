#pragma once

#include <rocksdb/db.h>

#include <vector>

#include "stream/rocksdb/store.h"

// How RocksDB is set up.
namespace tailrace::stream {

[[nodiscard]] rocksdb::DBOptions database_options(Access access);

// In the order of Family.
[[nodiscard]] std::vector<rocksdb::ColumnFamilyDescriptor> column_families();

}  // namespace tailrace::stream

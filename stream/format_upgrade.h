#pragma once

#include "model/format.h"
#include "stream/rocksdb/store.h"

namespace tailrace::stream {

// Sees to it that the metadata of `store` reads in the present format, and returns the store. For writing it
// is rewritten, which a crash may interrupt at any point. For reading it is converted on each read.
Store& in_present_format(Store& store, Access access, MigrateRecord migrate);

}  // namespace tailrace::stream

#pragma once

#include "capture/table.h"
#include "db/database.h"

namespace tailrace::capture {

// Throws if a row has NULL in its key, or the key of another.
void verify_key(db::Database& database, const Table& table);

}  // namespace tailrace::capture

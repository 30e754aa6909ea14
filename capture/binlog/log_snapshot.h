#pragma once

#include <functional>

#include "capture/keyless/visibility.h"
#include "db/database.h"

namespace tailrace::capture::binlog {

// As ReadTerms::read_at_snapshot.
[[nodiscard]] LogTie read_beside_log(db::Database& source, const TableName& table,
                                     const std::function<void()>& read);

}  // namespace tailrace::capture::binlog

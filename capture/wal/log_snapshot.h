#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <vector>

#include "capture/keyless/visibility.h"
#include "capture/table.h"
#include "db/postgres/snapshot.h"

// Ties the reads of scans to the log.
namespace tailrace::capture::wal {

// The transactions that have written to a table and are still open, by the table's id in the source.
using OpenWriters = std::map<std::uint32_t, std::vector<db::postgres::Xid>>;
[[nodiscard]] OpenWriters open_writers(db::postgres::Connection& connection,
                                       const std::vector<Table*>& tables);

// Returns once reads see these transactions, which the log has shown to be committed.
void await_commits(std::vector<db::postgres::Xid> commits, db::Database& database);

// As ReadTerms::read_at_snapshot.
[[nodiscard]] LogTie read_beside_log(db::Database& database, const TableName& table,
                                     const std::function<void()>& read);

}  // namespace tailrace::capture::wal

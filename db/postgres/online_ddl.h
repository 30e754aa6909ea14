#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "db/postgres/database.h"

namespace tailrace::db::postgres {

enum class TableLock : std::uint8_t { kAgainstWriters, kAgainstAll };

// Runs, as one transaction, statements that take `lock` on these tables of the application and on their
// partitions. Throws table_is_busy() if they do not get it within a few seconds.
//
// While we queue for a lock, the application queues behind us, and may run into its own timeouts. So we never
// queue behind a long transaction. And we queue only while we hold no lock, so we close no deadlock.
void run_online_ddl(Postgres& database, const std::vector<std::string>& table_ids, TableLock lock,
                    const std::string& sql);

}  // namespace tailrace::db::postgres

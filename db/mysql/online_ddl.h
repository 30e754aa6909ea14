#pragma once

#include <string>

#include "db/mysql/database.h"

namespace tailrace::db::mysql {

// Runs a statement that needs an exclusive metadata lock on a table of the application, at a moment when that
// is safe. Throws table_is_busy() if none comes within a few seconds.
//
// Simply waiting for the lock is not safe. A transaction that has read the table keeps us waiting, and its
// first write then waits behind us. The server resolves that deadlock by aborting the transaction, never the
// DDL. `may_connect_again` allows a second connection, which withdraws a request that MySQL has queued.
void run_online_ddl(Mysql& database, const TableName& table, const std::string& sql, bool may_connect_again);

// Empty unless more privileges would make run_online_ddl() safer. Otherwise it is the GRANT.
[[nodiscard]] std::string grant_to_see_locks(Mysql& database);

}  // namespace tailrace::db::mysql

#pragma once

#include "db/postgres/connection.h"

namespace tailrace::capture::wal {

// A server sends only the log that it has flushed. This commits a transaction without changes, which makes it
// flush: at once if we may log a message, and otherwise within its wal_writer_delay.
void flush_log(db::postgres::Connection& connection);

}  // namespace tailrace::capture::wal

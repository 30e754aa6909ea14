#pragma once

#include <set>

#include "capture/binlog/layouts/layout.h"
#include "db/mysql/database.h"

namespace tailrace::capture::binlog {

// The layouts that the catalog showed at some moment between two places in the log.
struct CatalogReading {
  db::mysql::FilePosition from;
  db::mysql::FilePosition until;
  Layouts layouts;  // It lacks the tables that the catalog does not show.

  static CatalogReading take(db::mysql::Mysql& database, const std::set<TableName>& tables);
};

// In seconds since 1970.
[[nodiscard]] std::int64_t server_time(db::mysql::Mysql& database);

}  // namespace tailrace::capture::binlog

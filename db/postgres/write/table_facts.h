#pragma once

#include <string>
#include <vector>

#include "db/postgres/database.h"

namespace tailrace::db::postgres {

// What a writer has to know of its table, beyond the description. Partitions count as part of the table.
struct WriteFacts {
  bool has_acting_foreign_keys = false;  // From it or to it, which would check or cascade in this session.
  bool has_further_index = false;        // More than one index can refuse a row because of another.
  bool has_temporal_key = false;         // WITHOUT OVERLAPS: an exclusion constraint that counts as unique.
  bool has_update_trigger = false;       // One that runs before the update of each row.
  std::vector<std::string> identity_columns;  // Those that are GENERATED ALWAYS.
};

// One query serves all the tables in the connection's cache.
[[nodiscard]] WriteFacts write_facts(Postgres& database, const TableInfo& table);

}  // namespace tailrace::db::postgres

#pragma once

#include <string>
#include <vector>

#include "db/sqlite/schema_objects.h"

namespace tailrace::db::sqlite {

// For each way in which the row NEW of a BEFORE trigger can collide with another row of the table, the
// condition that finds that row. None of them can fail where the application's own statement would not.
[[nodiscard]] std::vector<std::string> replace_conflicts(Sqlite& database, const TableInfo& table,
                                                         const Schema& schema, const SqlByName& indexes);

}  // namespace tailrace::db::sqlite

#pragma once

#include <vector>

#include "config/config.h"
#include "db/database.h"

// Which inheriting tables give their rows to a captured table.
namespace tailrace::db {

// Fills `heir_ids` of each table with the tables below it, at any depth. One that the configuration selects
// has a target of its own, so it is left out, and so are those below it.
void adopt_heirs(const config::Config& config, const config::Endpoint& source, Database& database,
                 const std::vector<TableInfo*>& tables);

// The same for a table that is not captured, and has the rows of all tables below it.
void adopt_all_heirs(Database& database, TableInfo& table);

}  // namespace tailrace::db

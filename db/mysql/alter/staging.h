#pragma once

#include <string>

#include "db/mysql/database.h"

// No transaction covers an ALTER here. So a column's new values are prepared in a staging column, which
// nothing else reads, and one ALTER then puts that in its place. A kill at any point leaves the old column
// whole.
namespace tailrace::db::mysql {

// The staging column for the column that will have this name.
[[nodiscard]] std::string staged_name(const std::string& name);

// Adds and fills the staging columns for a replaced column and its copy. Returns whether it lost a value.
bool stage(Mysql& database, const TableInfo& table, const Alteration& change, const Replacement& replacement);

// Drops every staging column that the table has.
void drop_staged(Mysql& database, const TableName& table);

// Runs an ALTER TABLE that gives up soon if another connection holds the table.
void run_alter(Mysql& database, const TableName& table, const std::string& clauses);

}  // namespace tailrace::db::mysql

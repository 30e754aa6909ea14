#pragma once

#include <string>

#include "db/sqlite/database.h"

// SQLite follows a column's rename by editing the text of every view, index and trigger that uses it.
namespace tailrace::db::sqlite {

// Before a rename: gives the column an alias wherever a view selects it without one. The view's own column
// would else be renamed too, and whatever reads the view would break.
void keep_view_columns(Sqlite& database, const std::string& column);

// Runs the renames. If a view would no longer work after them, the error names it.
void rename_under_views(Sqlite& database, const std::string& renames);

// `sql` with the moved columns' parked names replaced by those of their successors.
[[nodiscard]] std::string redirected(const Sqlite& database, std::string sql, const Alteration& change);
// Does so in every view, index and trigger.
void redirect_all(Sqlite& database, const Alteration& change);

}  // namespace tailrace::db::sqlite

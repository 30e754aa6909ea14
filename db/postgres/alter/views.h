#pragma once

#include <map>
#include <string>
#include <vector>

#include "db/postgres/alter/definitions.h"

namespace tailrace::db::postgres {

// A view or a materialized view.
struct View {
  std::uint32_t id = 0;
  std::string name;  // Quoted, with its schema.
  std::string bare_name;
  std::string query;
  Definition definition;
  std::string set_owner;
  bool is_ours = false;  // Whether we have its owner's rights.
  bool is_direct = false;
  bool is_populated = false;  // Of a materialized view.
};

// The views that read these columns, and the views above them. Each comes after those that it reads.
[[nodiscard]] std::vector<View> views_above(Postgres& database, const TableInfo& table,
                                            const std::vector<std::string>& columns);

// The statements that give a view, once it is made again, its comments, defaults and grants.
[[nodiscard]] std::string settings_of(Postgres& database, const View& view);
// Takes back the grants that default privileges gave to a view that was just made.
void revoke_all(Postgres& database, const View& view);

// Inside a transaction: throws for the first view that could not be made again if the columns had these
// types. It changes nothing.
void check_views(Postgres& database, const TableInfo& table, const std::map<std::string, std::string>& types);

}  // namespace tailrace::db::postgres

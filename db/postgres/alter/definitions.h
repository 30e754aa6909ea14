#pragma once

#include <string>
#include <vector>

#include "db/postgres/database.h"

// Reads from the catalog the SQL that makes users' objects again.
namespace tailrace::db::postgres {

struct Definition {
  std::string label;  // Such as `index public.by_day`.
  std::string drop;
  std::string create;
  std::string validate;  // For a foreign key, which is made without looking at the rows.
};

// SQL for the objects that use these columns of the table or of its partitions: (classid, objid, objsubid).
[[nodiscard]] std::string users_of(Postgres& database, const TableInfo& table,
                                   const std::vector<std::string>& columns);

// The indexes, constraints, statistics, triggers, rules and policies among `objects`, which is SQL for
// (classid, objid). They come in an order in which they can be made.
[[nodiscard]] std::vector<Definition> definitions_of(Postgres& database, const std::string& objects);

// The statements for the comments and settings of a relation's columns that meet `condition`.
[[nodiscard]] std::string column_settings(Postgres& database, std::uint32_t relation,
                                          const std::string& condition);
// Those for their grants. `condition` may ask for the relation's own, which have the attname ''.
[[nodiscard]] std::string grants_on(Postgres& database, std::uint32_t relation, const std::string& condition);

// Runs a step for one object, and names the object in any lasting error.
void run_for(Postgres& database, const Definition& object, const std::string& sql);

}  // namespace tailrace::db::postgres

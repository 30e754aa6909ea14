// The one file under db/ that knows which engines there are.

#include "db/engine.h"
#include "db/mysql/database.h"
#include "db/postgres/database.h"
#include "db/sqlite/database.h"

namespace tailrace::db {

std::vector<Engine>& engines() {
  static std::vector<Engine> all = {postgres::engine(), mysql::engine(), sqlite::engine()};
  return all;
}

const Dialect& expression_dialect() { return postgres::dialect(); }

}  // namespace tailrace::db

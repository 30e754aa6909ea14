#pragma once

#include <optional>
#include <string>

#include "db/postgres/database.h"

namespace tailrace::db::postgres {

// Inside a transaction, which goes on either way: runs `sql`, and returns its error unless that is a passing
// one.
inline std::optional<Error> try_statement(Postgres& database, const std::string& sql) {
  try {
    database.execute("SAVEPOINT trial; " + sql + "; RELEASE trial");
    return std::nullopt;
  } catch (const Error& error) {
    if (error.fault() == Fault::kTransient) throw;
    database.execute("ROLLBACK TO trial; RELEASE trial");
    return error;
  }
}

}  // namespace tailrace::db::postgres

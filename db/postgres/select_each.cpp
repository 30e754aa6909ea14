// Many SELECTs in one round trip.

#include <libpq-fe.h>
#include <poll.h>

#include "db/postgres/connection.h"

namespace tailrace::db::postgres {

// The rollback after each releases its locks. Otherwise thousands would fill the server's lock table, and
// waiting for one table while we hold the others could abort a user's migration as a deadlock.
std::vector<Result> Connection::select_each(std::span<const std::string> selects) {
  std::string sql = "SAVEPOINT look;";
  for (const std::string& select : selects) sql += select + ";ROLLBACK TO look;";
  std::vector<Result> results;
  with_settings([&] {
    submit(is_pooled_ ? sql : "BEGIN;" + sql + "COMMIT", {}, Format::kText);
    while (true) {
      while (PQisBusy(connection_.get()) != 0) wait(POLLIN);
      Result next(PQgetResult(connection_.get()));
      if (!next.result_) break;
      if (PQresultStatus(next.result_.get()) == PGRES_TUPLES_OK) results.push_back(std::move(next));
    }
    if (PQstatus(connection_.get()) != CONNECTION_OK) lost();
    // Behind a pooler, the transaction is ended for us.
    if (!is_pooled_ && in_transaction()) exchange("ROLLBACK");
  });
  return results;
}

}  // namespace tailrace::db::postgres

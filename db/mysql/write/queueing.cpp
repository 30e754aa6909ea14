// The role Pipelining, and what writers ask of the connection while it queues their statements.

#include "db/mysql/database.h"

namespace tailrace::db::mysql {

// The caller awaits a statement with a check before it keeps anything. It may rely on any other not to run
// after a refusal.
void Mysql::queue(const std::string& sql, std::optional<std::uint64_t> rows) {
  if (!in_transaction_ || is_committing_) connection_.restore_autocommit();
  connection_.queue(sql, {.rows = rows}, rows ? Pipeline::Order::kAhead : Pipeline::Order::kInTurn);
}

void Mysql::queue_begin() {
  connection_.queue("START TRANSACTION", {}, Pipeline::Order::kInTurn);
  in_transaction_ = true;
  is_committing_ = false;
}

// The transaction stays open if something before the COMMIT is refused, so rollback() still acts.
void Mysql::queue_commit() {
  connection_.queue("COMMIT", {}, Pipeline::Order::kInTurn);
  connection_.flush();
  is_committing_ = true;
}

void Mysql::write(std::string sql) {
  if (queues_writes()) {
    connection_.queue(std::move(sql), {});
  } else {
    connection_.execute(std::move(sql));
  }
}

bool Mysql::sees_triggers_of(const TableName& table) {
  if (!writer_grants_) writer_grants_ = grants();
  return writer_grants_->has("TRIGGER", resolve(table));
}

}  // namespace tailrace::db::mysql

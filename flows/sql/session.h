#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "db/database.h"

namespace tailrace::flows {

// A flow's use of one database. All steps write in one transaction, so they cannot lock each other out, and
// their work is committed as a whole. It connects when it is first needed.
class Session {
 public:
  using Use = std::function<void(db::Database&)>;

  Session(config::Endpoint endpoint, std::stop_token stop)
      : endpoint_(std::move(endpoint)), stop_(std::move(stop)) {}

  // The first call is made while planning, as some engines must connect to tell.
  [[nodiscard]] const db::Dialect& dialect();
  [[nodiscard]] bool enforces_types() const { return db::enforces_types(endpoint_.engine); }
  [[nodiscard]] std::unique_ptr<db::Database> connect(db::Purpose purpose) const {
    return db::connect(endpoint_, purpose, stop_);
  }

  // These are for planning.
  db::Database& reading();
  // A file that is missing looks empty.
  db::Database& checking();
  const db::TableInfo& describe(const std::string& query);
  bool finds_any(const std::string& select);
  bool has_utf8();
  void add_writer(bool runs_any_sql);
  void forget_writers();
  [[nodiscard]] std::size_t writers() const { return writers_; }
  [[nodiscard]] bool runs_any_sql() const { return runs_any_sql_; }
  // Whether our transaction could make a reader on another connection wait for good.
  [[nodiscard]] bool locks_readers_out() const {
    return runs_any_sql_ || (writers_ > 0 && db::engine_of(endpoint_).writer_blocks_readers);
  }

  // Any thread may call these. `use` has the connection to itself, and so must not hand rows on.
  void write(const Use& use);
  // The same, but it begins no transaction: in MySQL, making a table would commit that.
  void define(const Use& use);
  // It sees what the flow has written so far.
  void read(const Use& use);
  // Only a commit may follow.
  void check_deferred();
  void commit();

  // For SCHEMA.TABLE or TABLE.
  [[nodiscard]] TableName table_name(const std::string& text) const;

 private:
  void check_deferred_constraints();

  config::Endpoint endpoint_;
  std::stop_token stop_;
  std::map<std::string, db::TableInfo> described_;
  std::map<std::string, bool> found_;
  std::optional<bool> has_utf8_;
  std::size_t writers_ = 0;
  bool runs_any_sql_ = false;

  std::mutex mutex_;
  std::unique_ptr<db::Database> reading_;
  std::unique_ptr<db::Database> checking_;
  std::unique_ptr<db::Database> writing_;
  bool in_transaction_ = false;
};

struct Rejection {
  std::string reason;
  bool is_collision = false;  // With another row, in a unique index.
};

// Inside a transaction. If the database rejects what `write` does, that is undone and the transaction goes
// on.
// A call within another needs a savepoint of another name, as some engines would replace the first.
[[nodiscard]] std::optional<Rejection> try_write(db::Database& database, const std::function<void()>& write,
                                                 const std::string& savepoint = "flow");

}  // namespace tailrace::flows

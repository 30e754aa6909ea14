#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "db/table_info.h"

namespace tailrace::db {

struct Change {
  std::string_view key;
  std::string_view row;  // Empty for a removal.
  // For an upsert. If it is not empty, and the table has a row under the key, that differs from `row` at most
  // in these positions, which are ascending and outside the key. A writer may then assign only them, but
  // still has to insert a missing row. The changes of one call share a few masks, told apart by data().
  std::span<const std::size_t> mask;
};

// A row is rejected only because another holds its place in a unique index, which that row may yet give up.
class Collision : public Error {
 public:
  explicit Collision(const Error& error, std::size_t written = 0) : Error(error), written_(written) {}

  // How many rows before it are known to be written.
  [[nodiscard]] std::size_t written() const { return written_; }

 private:
  std::size_t written_;
};

// Writes rows of one schema into one table, inside the caller's transaction. Keys are distinct and sorted.
// A row that the table cannot hold exactly throws Fault::kRejected; the caller must then roll back.
class TableWriter {
 public:
  using VisitTaken = std::function<void(std::size_t change, std::string_view values)>;

  virtual ~TableWriter() = default;

  virtual void clear() = 0;
  virtual void remove(std::span<const Change> changes) = 0;
  // `probably_new` only chooses the faster way. The result is that of an upsert either way, or of an
  // insert if the schema has no key. After a Collision, the transaction can go on.
  virtual void upsert(std::span<const Change> changes, bool probably_new) = 0;
  // For a schema that starts with its key: sets the other columns in the rows that have the key and meet
  // `condition`, in which the table is `t`. The key need not be unique. Without a key, it takes all rows.
  virtual void stamp(std::span<const Change> changes, std::string_view condition) = 0;
  // The same without a condition, and columns that record the time of a change do so.
  virtual void update(std::span<const Change> changes) { stamp(changes, "true"); }
  // Removes the rows under the keys, and hands over what each had in `columns`. A row that meets `or_alike`,
  // if that is not empty, is also taken under a key that only the table equates with its own.
  virtual void take(std::span<const Change> changes, std::span<const ColumnInfo> columns,
                    std::string_view or_alike, const VisitTaken& visit) = 0;
  // After a rollback: the column that got `change` rejected, if the error itself could not name it.
  virtual std::string blame(const Change& /*change*/) { return {}; }
};

// Writes rows into tables that exist. A SQL sink, a flow's load step and trigger capture need this role.
class Writing {
 public:
  virtual ~Writing() = default;

  virtual std::unique_ptr<TableWriter> writer(const TableInfo& table, const Schema& schema) = 0;
  // Throws unless this connection may create the table, or write to it if it `exists`. Changes nothing.
  virtual void check_writable(const TableName& name, bool exists) = 0;
  // The columns that an INSERT cannot leave out: NOT NULL, with no default or trigger to fill them.
  virtual std::vector<std::string> required_columns(const TableInfo& table) = 0;
  // Whether a plain INSERT into the table might ignore or replace rows in a conflict, which a TableWriter
  // refuses.
  virtual bool resolves_conflicts(const TableName& /*table*/) { return false; }

  // Inside a transaction, for a user's own SQL: without the settings that suit our loading.
  virtual std::uint64_t execute_as_user(const std::string& sql) = 0;
  // Inside a transaction, for the writes that follow. A target's connection starts without: its writers
  // neither check foreign keys nor let them cascade.
  virtual void enforce_foreign_keys(bool /*enforces*/) {}
  // Throws Fault::kRejected if a deferred constraint would refuse the commit, which must come next.
  virtual void check_deferred() {}

  // A name for this connection, and the means to end one of the same user that has stalled. Empty where that
  // cannot be done.
  virtual std::string name_session() { return {}; }
  virtual void end_session(const std::string& /*name*/) {}
  // Only one connection at a time has the lock, until it unlocks or ends.
  virtual void lock(const std::string& /*name*/) {}
  virtual void unlock(const std::string& /*name*/) {}
};

// The error of a writer for a value that does not fit its column.
[[nodiscard]] Error unfit_value(const ColumnInfo& column, std::string_view reason);

}  // namespace tailrace::db

#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "db/activity.h"
#include "db/foreign_keys.h"
#include "db/script.h"
#include "db/table_info.h"

namespace tailrace::db {

// The keys that our triggers have recorded for one table. A trigger that cannot tell the key records NULLs.
class DeltaTable {
 public:
  virtual ~DeltaTable() = default;

  // Up to `limit` committed entries that are not consumed, oldest first. One that commits late may show
  // only after the next purge.
  virtual std::vector<std::string> peek(std::size_t limit) = 0;
  // Counts the first `count` entries of the last peek() as consumed.
  virtual void consume(std::size_t count) = 0;
  // Names the last consumed entry, until the next purge. An entry that has left without a purge shows that
  // the database was restored from a backup.
  [[nodiscard]] virtual std::string bookmark() const = 0;
  virtual bool has_lost(std::string_view bookmark) = 0;
  // Deletes exactly the consumed entries, inside the caller's transaction.
  virtual void purge() = 0;
};

struct Installation {
  // Differs after each time that the triggers were made anew or switched off, and so may have missed changes.
  std::string id;
  // Differs after the table was truncated or rewritten, which fires no row trigger. Empty if that is hidden.
  std::string storage;
  std::unique_ptr<DeltaTable> delta;
};

// The triggers and delta tables of one pipeline in one database.
class Triggers {
 public:
  virtual ~Triggers() = default;

  // From now on it changes nothing itself. It adds the statements to `script`, or throws if that is null.
  void leave_to_administrator(Script* script) {
    creates_ = false;
    script_ = script;
  }

  // It may open one more connection while it installs or removes triggers.
  void allow_second_connection() { may_connect_again_ = true; }

  // What an administrator must not do while the triggers are there, in words, or nothing.
  virtual std::string warning() { return {}; }
  // Throws unless the table can have them. Returns what they will miss, in words, or nothing. Changes
  // nothing.
  virtual std::string check(const TableInfo& table) = 0;
  // Changes nothing if the right ones are in place. Throws if the table's lock is not soon to be had.
  virtual Installation install(const TableInfo& table, const Schema& schema) = 0;
  // Where foreign keys act silently: as install(), for a table whose `changes` cascade into others. An
  // entry's key is 0 for a delete, N for an update of the Nth column of `changes`, or NULL if that is
  // unknown.
  virtual Installation watch(const TableName& /*ancestor*/, const RowChanges& /*changes*/) { return {}; }
  // The statement that would allow watch(), or nothing if it is allowed.
  virtual std::string grant_to_watch(const TableName& /*ancestor*/) { return {}; }
  // What to call a watched table in remove_except(). No table can have this name.
  [[nodiscard]] static TableName as_ancestor(const TableName& name) {
    return {name.space, name.table + '\0'};
  }
  // Ends a round of install() and watch() calls.
  virtual void remove_except(const std::vector<TableName>& tables) = 0;
  // Where any write of ours would fail an application's open transaction, waits a little for those to end.
  virtual void give_way() {}
  // Whether entries become visible in order. If not, each poll must end in a purge.
  [[nodiscard]] virtual bool commits_in_order() const { return false; }
  // Whether locking a table also locks its delta table.
  [[nodiscard]] virtual bool shares_locks() const { return false; }

 protected:
  [[nodiscard]] bool creates() const { return creates_; }
  [[nodiscard]] bool may_connect_again() const { return may_connect_again_; }
  // Whether the caller is to run the statements.
  bool may_run(const std::vector<std::string>& statements);
  // Adds what a script needs for us to use the table, once it is made.
  void permit(Activity& activity, std::string_view privileges, const TableName& table);

 private:
  bool creates_ = true;
  bool may_connect_again_ = false;
  Script* script_ = nullptr;
};

// For a table whose lock could not be had without harm to the transactions that use it.
[[nodiscard]] Error table_is_busy();

// The names of one pipeline's objects. Those of one table all start with the name of its delta table.
class TriggerNames {
 public:
  explicit TriggerNames(std::string_view owner);

  [[nodiscard]] const std::string& prefix() const { return prefix_; }
  [[nodiscard]] std::string delta(const TableName& table) const;
  // Whether the object is of this pipeline, but of none of these tables.
  [[nodiscard]] std::function<bool(std::string_view object)> is_stray(
      const std::vector<TableName>& tables) const;

 private:
  std::string prefix_;
};

class Database;

// A delta table (id, k0, k1, ...) in a server, where ids commit out of order. `removal` makes the
// statement that deletes a list of ids such as "1,2,5".
[[nodiscard]] std::unique_ptr<DeltaTable> server_delta(
    Database& database, TableName name, const Schema& schema, std::string_view installation,
    std::function<std::string(const std::string&)> removal);

}  // namespace tailrace::db

#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "config/config.h"
#include "db/activity.h"
#include "db/alteration.h"
#include "db/foreign_keys.h"
#include "db/table_info.h"
#include "db/triggers.h"

namespace tailrace::db {

using TextRows = std::vector<std::vector<std::string>>;  // NULL reads as "".

// Rows in the source's own key order.
struct Page {
  std::string_view after;  // A key, or empty for the start.
  std::size_t limit = 0;
  std::string_view filter;  // A condition, or empty.
};

// Reads the columns of a schema from its table, as encoded rows that last for one call of the visitor.
// It holds nothing after a read. A visitor ends one early by returning false. In SQL, the table is `t`.
class TableReader {
 public:
  using VisitRow = std::function<bool(std::string_view row)>;

  virtual ~TableReader() = default;

  // These two read from one snapshot. `clauses` is what follows the table in a SELECT.
  virtual void read_where(std::string_view clauses, const VisitRow& visit) = 0;
  virtual void read_page(const Page& page, const VisitRow& visit) = 0;

  // The rows that the source finds under `keys`, in any order. A key has no NULL.
  virtual void read_keys(std::span<const std::string_view> keys, const VisitRow& visit) = 0;

 protected:
  // `past` is the condition for `page.after`.
  static std::string page_clauses(const Page& page, const std::string& past, std::string_view order);
};

struct Change {
  std::string_view key;
  std::string_view row;  // Empty for a removal.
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
  // The same without a condition, and columns that note the time of a change do so.
  virtual void update(std::span<const Change> changes) { stamp(changes, "true"); }
  // Removes the rows under the keys, and hands over what each had in `columns`. A row that meets `or_alike`,
  // if that is not empty, is also taken under a key that only the table equates with its own.
  virtual void take(std::span<const Change> changes, std::span<const ColumnInfo> columns,
                    std::string_view or_alike, const VisitTaken& visit) = 0;
  // After a rollback: the column that got `change` rejected, if the error itself could not name it.
  virtual std::string blame(const Change& /*change*/) { return {}; }
};

// One connection, used by one thread. Calls that wait throw Interrupted once a stop is requested.
// The objects that it makes borrow the connection, and copy what they need of their arguments.
class Database {
 public:
  virtual ~Database() = default;

  // Returns the number of rows changed.
  virtual std::uint64_t execute(const std::string& sql) = 0;
  virtual TextRows query(const std::string& sql) = 0;
  // Inside a transaction, for a user's own SQL: without the settings that suit our loading.
  virtual std::uint64_t execute_as_user(const std::string& sql) { return execute(sql); }
  // Inside a transaction, for the writes that follow. A target's connection starts without: its writers
  // neither check foreign keys nor let them cascade.
  virtual void enforce_foreign_keys(bool /*enforces*/) {}
  // Throws Fault::kRejected if a deferred constraint would refuse the commit, which must come next.
  virtual void check_deferred() {}
  // For CREATE ... IF NOT EXISTS, which two connections must not run at once.
  virtual void define(const std::string& sql) { execute(sql); }
  virtual void begin() = 0;
  virtual void commit() { execute("COMMIT"); }
  // Does nothing outside a transaction.
  virtual void rollback() = 0;

  [[nodiscard]] virtual std::string quote(std::string_view name) const;
  [[nodiscard]] virtual std::string literal(std::string_view text) const;
  [[nodiscard]] std::string quote_table(const TableName& name) const;
  [[nodiscard]] std::string quote_all(const std::vector<std::string>& names,
                                      std::string_view prefix = {}) const;
  // What follows the columns in the definition of a table that we create.
  [[nodiscard]] virtual std::string_view table_options() const { return {}; }
  // SQL for the text of an expression, which compares byte by byte.
  [[nodiscard]] virtual std::string as_text(const std::string& expression) const;
  // What stands after FROM to read the table's own rows.
  [[nodiscard]] virtual std::string from(const TableInfo& table) const;

  virtual std::vector<ListedTable> list_tables() = 0;
  // Leaves out tables that do not exist.
  virtual std::vector<TableInfo> describe(const std::vector<TableName>& names) = 0;
  std::optional<TableInfo> find_table(const TableName& name);
  // The result of a SELECT, for reader(). It reads no row.
  virtual TableInfo describe_query(const std::string& sql);

  virtual std::unique_ptr<TableReader> reader(const TableInfo& table, const Schema& schema) = 0;
  // Whether a read of the table would have to wait, as it does for a migration.
  virtual bool is_locked(const TableInfo& /*table*/) { return false; }
  // Returns once later reads see the transaction that the log named `tx`.
  virtual void await_visible(std::string_view /*tx*/) {}
  // `owner` keeps pipelines apart.
  virtual std::unique_ptr<Triggers> triggers(std::string_view owner) = 0;
  virtual std::unique_ptr<Activity> activity() = 0;
  // The foreign keys from a table, as describe() names it. Their columns keep their case, and their actions
  // are not read.
  virtual std::vector<ForeignKey> foreign_keys(const TableName& /*table*/) { return {}; }
  // The table's foreign keys, if their actions change its rows without firing a trigger or writing to the
  // log.
  virtual ForeignKeys silent_foreign_keys(const TableName& /*table*/) { return {}; }
  // Those of `tables` that may have any. It is much quicker than asking for each.
  virtual std::set<TableName> with_silent_foreign_keys(const std::vector<TableName>& /*tables*/) {
    return {};
  }
  // As the server's own client takes it.
  virtual std::string spell(const Script& script) { return script.text(); }
  // What the operator should know about using this database as a source; may be empty.
  virtual std::string source_advice() { return {}; }

  // A name for this connection, and the means to end one of the same user that has stalled. Empty where that
  // cannot be done.
  virtual std::string name_session() { return {}; }
  virtual void end_session(const std::string& /*name*/) {}
  // Only one connection at a time has the lock, until it unlocks or ends.
  virtual void lock(const std::string& /*name*/) {}
  virtual void unlock(const std::string& /*name*/) {}

  // The same text for every spelling of one table in one database, whether or not it exists.
  virtual std::string identify(const TableName& name) = 0;
  // Tells this database from others, and outlasts a restart of its server.
  virtual std::string identity() { return identify({}); }
  // Throws unless this connection may create the table, or write to it if it `exists`. Changes nothing.
  virtual void check_writable(const TableName& name, bool exists) = 0;
  // The columns that an INSERT cannot leave out: NOT NULL, with no default or trigger to fill them.
  virtual std::vector<std::string> required_columns(const TableInfo& table) = 0;
  // The types that create_table() chooses. Throws if there can be no such table.
  virtual std::vector<std::string> types_for(const Schema& schema) = 0;
  // Creates a table that holds every value of `schema` exactly, with its key as the primary key.
  virtual void create_table(const TableName& name, const Schema& schema) = 0;
  // Makes all of the change or none, outside a transaction. Types and key are those that create_table() would
  // choose for `schema`.
  virtual void alter_table(const TableInfo& table, const Schema& schema, const Alteration& change) = 0;
  // Throws what alter_table() would, as far as that can be told without changing or blocking anything.
  virtual void check_alteration(const TableInfo& /*table*/, const Schema& /*schema*/,
                                const Alteration& /*change*/) {}
  // Where views cannot follow within alter_table(): the statements to run after it. Each can be repeated.
  virtual std::vector<std::string> view_updates(const TableInfo& /*table*/, const Alteration& /*change*/) {
    return {};
  }
  // The names of the views that read the column themselves.
  virtual std::vector<std::string> views_on(const TableInfo& /*table*/, const std::string& /*column*/) {
    return {};
  }
  // Outside a transaction: moves the views, indexes and constraints of one column to another. Both keep their
  // values.
  void move_dependents(const TableInfo& table, const std::string& from, const std::string& to);
  // Outside a transaction: sees to an index that finds the rows of a key in which `column` is NULL, without
  // reading the key's other rows.
  virtual void index_nulls(const TableInfo& /*table*/, const std::vector<std::string>& /*key*/,
                           const std::string& /*column*/) {}
  virtual std::unique_ptr<TableWriter> writer(const TableInfo& table, const Schema& schema) = 0;

 protected:
  // Each row has a key's name, its parent's space and table, a column and the parent's column.
  [[nodiscard]] static std::vector<ForeignKey> group_foreign_keys(const TextRows& rows);
  // One statement for each column, through free names, so that columns can trade theirs.
  [[nodiscard]] std::string rename_columns_sql(const TableName& table, const Alteration& change) const;
  [[nodiscard]] std::string create_table_sql(
      const TableName& name, const Schema& schema,
      const std::function<std::string(std::size_t position)>& type_name) const;
};

// Rolls back unless commit() was reached.
class Transaction {
 public:
  explicit Transaction(Database& database) : database_(database) { database_.begin(); }
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;
  ~Transaction();

  void commit() { database_.commit(); }

 private:
  Database& database_;
};

enum class Purpose : std::uint8_t {
  kSource,
  kTarget,
  kTargetCheck,  // A target that is only looked at: a missing file is not created.
};

// What stands before the dot in a table's name.
enum class Spaces : std::uint8_t { kNone, kSchemas, kDatabases };

struct Engine {
  config::EngineSpec spec;
  Spaces spaces = Spaces::kNone;
  bool enforces_types = true;  // If not, a column holds values of any kind and size.
  std::size_t most_columns = SIZE_MAX;
  // For a type as the engine's catalog or types_for() spells it.
  Type (*parse_type)(std::string_view sql) = nullptr;
  std::string_view instant_type;  // For the times that we add to a target.
  std::unique_ptr<Database> (*connect)(const config::Endpoint&, Purpose, const std::stop_token&) = nullptr;
};

// The registry. More may be added only before anything is connected.
[[nodiscard]] std::vector<Engine>& engines();
[[nodiscard]] std::vector<std::string_view> engine_names();
[[nodiscard]] const Engine& engine_of(const config::Endpoint& endpoint);
// True for an engine that is not ours.
[[nodiscard]] bool enforces_types(std::string_view engine);
[[nodiscard]] std::unique_ptr<Database> connect(const config::Endpoint& endpoint, Purpose purpose,
                                                const std::stop_token& stop);

// The names of the indexes from index_nulls() start with this.
constexpr std::string_view kNullsIndexPrefix = "_tailrace_open_";

// Whether to give a column of the type `present` the type `wanted`.
[[nodiscard]] bool should_widen(const Type& present, const Type& wanted);

// The error for something of a user's, such as `view report`, that keeps a target from being altered.
[[nodiscard]] Error cannot_follow(std::string_view object, std::string_view reason, std::string_view drop_sql,
                                  std::string_view create_sql);
// The error for a Replacement that must convert every value, and cannot.
[[nodiscard]] Error inexact_conversion(const Replacement& replacement);
// The error of a reader for a column that is no longer as it was described.
[[nodiscard]] Error changed_column(std::string_view name);
// The error of a writer for a value that does not fit its column.
[[nodiscard]] Error unfit_value(const ColumnInfo& column, std::string_view reason);

}  // namespace tailrace::db

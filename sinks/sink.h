#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "config/config.h"
#include "model/event.h"

namespace tailrace::db {
class Database;
}

namespace tailrace::sinks {

// The way from one source into one sink.
struct Route {
  const config::Config& config;
  const config::Endpoint& source;
  const config::Endpoint& sink;
  std::stop_token stop;

  // Whether rows that only a target has are left there.
  [[nodiscard]] bool keeps_other_rows() const { return sink.options.text("on_existing") == "keep"; }
  [[nodiscard]] std::string describe() const {
    return "sink \"" + sink.name + "\", from source \"" + source.name + '"';
  }
};

// The numbers are stored.
enum class Load : std::uint8_t { kUpsert = 0, kSoftDelete = 1, kHistory = 2, kAppend = 3 };

[[nodiscard]] Load load_of(const config::Options& table);
[[nodiscard]] std::string_view load_name(Load load);

// One table on its way into one sink.
struct TargetSpec {
  const Schema* schema = nullptr;  // The newest version.
  Load load = Load::kUpsert;
  TableName target;
  bool is_ours = false;  // Whether the target has been loaded from this table before.
  std::string lineage;   // The ids of columns keep their meaning while this stays the same.

  // What sets its metadata entries apart from those of other shards in its target.
  [[nodiscard]] std::string shard_suffix() const { return schema->shard.empty() ? "" : '\0' + schema->shard; }
};

struct TargetFacts {
  bool has_rows = false;
  bool lacks_values = false;  // The target is missing, or has lost a column that was loaded.
  Seq highest_seq = 0;        // In a history that is not ours.
};

// Where the values of one column go.
struct Mapping {
  std::string type;          // In the target.
  bool is_narrower = false;  // Than the type that we would give it.
};

// Which rows of a target to count. Those of other shards never are.
struct RowCount {
  std::uint64_t limit = 0;  // The count ends here.
  bool only_current = false;
  std::optional<Seq> last_seq;  // Only the rows of events up to this one.
};

// A column that a shard has lost, while others may still write it.
struct VacatedColumn {
  std::uint32_t id = 0;
  std::string name;
  bool keeps_copy = false;  // The source cannot give its values again.
};

using VisitRow = std::function<void(std::string_view row)>;

// The current rows of a target, with the columns of the spec's schema. One that the target lacks is NULL.
struct Contents {
  std::string engine;
  std::vector<Type> types;
  std::vector<std::string> missing_columns;
  bool is_empty = false;
  std::function<void(const VisitRow&)> each;
};

struct Delivery {
  const Schema* schema = nullptr;
  Event event;
  std::uint64_t place_in_backfill = 0;  // From 1, as the events of a backfill share their number.
};

// An error that concerns one table of a sink. The others could go on.
class TableError : public Error {
 public:
  TableError(const Error& error, TableId table, bool is_collision = false)
      : Error(error), table_(table), is_collision_(is_collision) {}

  [[nodiscard]] TableId table() const { return table_; }
  // A row wants a unique value that another may yet give up.
  [[nodiscard]] bool is_collision() const { return is_collision_; }

 private:
  TableId table_;
  bool is_collision_;
};

// Whether the sink has been given these events before.
enum class Pass : std::uint8_t { kFirst, kReplay };

using Metadata = std::map<std::string, std::string>;

// A target for the events of one source, driven by one thread.
//
// It keeps an offset, which says how far it has come, and metadata. commit() moves the offset together with
// what was written and noted, or not at all. After a crash or an exception, a new Sink is opened and gets
// everything past the mark again.
class Sink {
 public:
  virtual ~Sink() = default;

  // Where a table goes. Empty if all tables go to one place.
  [[nodiscard]] virtual TableName target(const Schema& schema, const config::Options& table) const = 0;
  // The same text for every spelling of a target, through any sink. Empty if tables may share it.
  virtual std::string identify(const TableName& /*target*/) { return {}; }
  // Whether it stores each event, under every load mode.
  [[nodiscard]] virtual bool keeps_events() const { return false; }

  // These four change nothing, and never come between write() and commit(). peek() also reads the metadata
  // entries.
  virtual std::optional<StreamOffset> peek() = 0;
  // Throws if the table cannot be loaded into its target.
  virtual TargetFacts inspect(const TargetSpec& /*task*/) { return {}; }
  // One for each column of the schema, or none if the target has no types. Throws if it cannot have such a
  // table.
  virtual std::vector<Mapping> map_types(const TargetSpec& /*task*/) { return {}; }
  // Nothing if the target holds events and not rows.
  virtual std::optional<Contents> contents(const TargetSpec& /*task*/) { return std::nullopt; }

  // Says that these targets, and no earlier ones, are inspected and prepared next. One look at all of them is
  // much cheaper than one at each.
  virtual void foresee(const std::vector<TableName>& /*targets*/) {}

  // Returns the offset, which a new sink starts at `initial`. It comes before all of the following.
  virtual StreamOffset open(const StreamOffset& initial) = 0;
  // Creates the target, or makes it fit the spec's version and all before it. It comes before the first event
  // of that version, and never between write() and commit(). It may commit the metadata entries.
  virtual void prepare(const TargetSpec& /*task*/) {}
  // For a prepared target. Nothing if its rows cannot be read.
  virtual std::optional<std::uint64_t> count_rows(const TargetSpec& /*task*/, const RowCount& /*query*/) {
    return std::nullopt;
  }
  // Whether count_rows() would have to wait for somebody's lock.
  virtual bool is_locked(const TargetSpec& /*task*/) { return false; }
  // For a prepared target that shards share: begins a transaction which sets the columns to NULL in this
  // shard's rows.
  virtual void vacate(const TargetSpec& /*task*/, const std::vector<VacatedColumn>& /*columns*/) {}
  // For writing beside the rows. The second begins their transaction. Null unless it is a SQL sink.
  virtual db::Database* database() { return nullptr; }
  virtual void begin() {}
  // Borrows the deliveries, which follow on from the last ones.
  virtual void write(std::span<const Delivery> deliveries, Pass pass) = 0;
  // The same, but if the target rejects any of them, it writes none and returns the error. No row is left to
  // wait. The error for a single delivery names it.
  virtual std::optional<TableError> try_write(std::span<const Delivery> deliveries, Pass pass) {
    write(deliveries, pass);
    return std::nullopt;
  }
  // After a TableError: takes back everything since the last commit, the metadata entries too.
  virtual void roll_back() {}
  // Whether rows wait for others to make room, as later events may. A commit now would throw.
  virtual bool wants_more() { return false; }
  // Durable on return. Throws a transient fault if another process has moved the offset.
  virtual void commit(const StreamOffset& offset) = 0;

  [[nodiscard]] const Metadata& all_metadata() const { return metadata_; }
  // Empty if there is none.
  [[nodiscard]] std::string metadata(const std::string& name) const;
  // A name has at most 64 characters, and no space.
  void set_metadata(const std::string& name, const std::string& value);

 protected:
  // Entries of an earlier format are migrated, and are stored so together with the next change.
  void restore_metadata(Metadata stored);
  Metadata take_changed_metadata() { return std::exchange(changed_, {}); }

 private:
  Metadata metadata_;
  Metadata changed_;
  Metadata migrated_;  // Those that are yet to be stored in the present format.
};

enum class Intent : std::uint8_t {
  kLoad,
  kCheck,
  kShare,  // A SQL sink that several loaders write to. It has no offset, and peek() only reads the metadata
           // entries.
};

struct SinkKind {
  config::EngineSpec spec;
  std::unique_ptr<Sink> (*connect)(const Route&, Intent) = nullptr;
};

// One for each database engine.
[[nodiscard]] std::vector<SinkKind> sql_sinks();
[[nodiscard]] SinkKind jsonl_sink();
[[nodiscard]] SinkKind kafka_sink();

[[nodiscard]] config::OptionSpec on_error_option();

// The registry. More may be added only before a configuration is read.
[[nodiscard]] std::vector<SinkKind>& sink_kinds();
[[nodiscard]] std::unique_ptr<Sink> connect(const Route& route, Intent intent);

}  // namespace tailrace::sinks

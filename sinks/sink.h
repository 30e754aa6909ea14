#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "base/system.h"
#include "config/config.h"
#include "model/event.h"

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
  // Those of earlier versions that the newest lacks, as they last were. Events may still have values for
  // them.
  std::vector<Column> dropped_columns;

  // What sets its metadata entries apart from those of other shards in its target.
  [[nodiscard]] std::string shard_suffix() const { return schema->shard.empty() ? "" : '\0' + schema->shard; }
};

struct TargetFacts {
  bool has_rows = false;
  bool lacks_values = false;  // The target is missing, or has lost a column that was loaded.
  Seq highest_seq = 0;        // In a history that is not ours.
  bool is_missing = false;    // Only a sink with a TableCatalog tells this.
};

struct Delivery {
  const Schema* schema = nullptr;
  Event event;
  std::uint64_t place_in_backfill = 0;  // From 1, as the events of a backfill share their number.
  std::uint32_t quarantine_entry = 0;   // From 1, among the entries that are being tried again.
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

// The stretch of the stream that a batch was cut from.
struct BatchRange {
  Seq after = 0;
  StreamOffset until;
};

// Events of any number of tables, in order. It borrows them.
struct EventBatch {
  std::span<const Delivery> deliveries;
  Pass pass = Pass::kFirst;
  std::optional<BatchRange> range;  // None for a backfill, or for entries of the quarantine.
};

// What one flush() makes durable at once.
enum class Atomicity : std::uint8_t {
  // Each table by itself, and then the sink's offset. A range of events is fixed before it is written, so
  // after a crash each table gets the same batches again, unless durable_offset() shows that it has them.
  kTable,
  // All tables, the offset and the metadata. Readers see whole transactions of the source.
  kTransaction,
  // Each event by itself. After a crash events come again in other batches, and readers drop them by number.
  kEvent,
};

// When a sink wants flush(). It comes only between two transactions of the source.
struct FlushPolicy {
  // A run ends once it has half of either. Large runs are much cheaper per row, and these bound their memory.
  std::size_t run_bytes = std::size_t{40} << 20U;
  Seq run_events = 200'000;
  // The most for one write().
  std::size_t batch_bytes = std::size_t{40} << 20U;
  // A sink that has caught up lets events gather for this long, unless they make a run sooner.
  Duration interval{0};
};

struct SinkTraits {
  Atomicity atomicity = Atomicity::kTable;
  bool keeps_events = false;  // It stores each event, under every load mode.
  bool reads_before = true;   // If not, an incremental event may come with only its difference.
  FlushPolicy flush;
};

using Metadata = std::map<std::string, std::string>;

// A target for the events of one source, driven by one thread. capabilities.h has what it may do besides.
//
// It stores an offset, up to which every table has its events, and metadata. Those two always move together,
// and never before the rows. A table may be further: see durable_offset(). After a crash or an exception, a
// new Sink is opened, and each table gets the events past its offset.
class Sink {
 public:
  explicit Sink(const SinkTraits& traits) : traits_(traits) {}
  virtual ~Sink() = default;

  // Where a table goes. Empty if all tables go to one place.
  [[nodiscard]] virtual TableName target(const Schema& schema, const config::Options& table) const = 0;
  // The same text for every spelling of a target, through any sink. Empty if tables may share it.
  virtual std::string identify(const TableName& /*target*/) { return {}; }

  // These two change nothing, need no open(), and never come between write() and flush().
  // Reads the offset and the metadata. Nothing if the sink is new.
  virtual std::optional<StreamOffset> peek() = 0;
  // Throws if the table cannot be loaded into its target.
  virtual TargetFacts inspect(const TargetSpec& /*spec*/) { return {}; }

  // Returns the offset, which a new sink starts at `initial`. It comes before all of the following.
  virtual StreamOffset open(const StreamOffset& initial) = 0;
  // Opens a table: creates its target, or evolves it to fit the spec's version and all before it. It comes
  // before the first event of that version, and never between write() and flush(). It may store the metadata.
  virtual void prepare(const TargetSpec& /*spec*/) {}
  // The `until` of the last batch with a range that an inspected target has committed. Nothing if the sink
  // stores no offset together with each table's rows.
  virtual std::optional<StreamOffset> durable_offset(const TargetSpec& /*spec*/) { return std::nullopt; }

  // It may buffer the batch, which follows on from the last one.
  virtual void write(const EventBatch& batch) = 0;
  // Makes all that was written durable, and with it or after it the offset and the metadata. Throws a
  // transient fault if another process has moved the offset.
  virtual void flush(const StreamOffset& offset) = 0;
  // After a TableError: forgets the rows that are not durable yet, and the changes to the metadata.
  virtual void discard() = 0;

  [[nodiscard]] const SinkTraits& traits() const { return traits_; }
  [[nodiscard]] bool keeps_events() const { return traits_.keeps_events; }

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
  SinkTraits traits_;
  Metadata metadata_;
  Metadata changed_;
  Metadata migrated_;  // Those that are yet to be stored in the present format.
};

enum class Intent : std::uint8_t {
  kLoad,
  kCheck,
  kShare,  // A SQL sink that several loaders write to. It has no offset, only metadata.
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
[[nodiscard]] config::OptionSpec on_existing_option();

// The registry. More may be added only before a configuration is read.
[[nodiscard]] std::vector<SinkKind>& sink_kinds();
[[nodiscard]] std::unique_ptr<Sink> connect(const Route& route, Intent intent);

}  // namespace tailrace::sinks

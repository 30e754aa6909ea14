#pragma once

#include <functional>
#include <optional>
#include <string>

#include "capture/batch_builder.h"
#include "capture/plan.h"
#include "capture/schema/definitions.h"
#include "stream/stream.h"
#include "transform/evaluator.h"

namespace tailrace::capture {

// Stands for what decides which rows a table has, apart from the source's own writes. After a change to any
// of it, missing rows may be the result of a mistake.
struct Selection {
  std::string database;
  std::string filter;
  std::string checks;  // What may hold a row back.

  bool operator==(const Selection&) const = default;

  static void fields(auto& self, auto& field) {
    field(1, self.database);
    field(2, self.filter);
    field(3, self.checks);
  }
};

// How far capture has come with a table. It is stored with the rows that it speaks of.
struct Progress {
  // Stands for everything that an unbroken run of changes depends on: the strategy, its objects in the
  // source, the columns. While it stays the same nothing was missed; when it differs, the table is scanned.
  std::string revision;
  // No revision equals this one. An empty one says that the table has lost track, and this one that it has
  // not.
  static constexpr std::string_view kMigrated = "migrated";
  bool scanning = false;
  std::string after;       // The last key of the last chunk, in the source's order.
  Instant scanned_at = 0;  // When the last scan ended.
  Instant polled_at = 0;
  bool needs_rescan = false;  // A change was missed, and the scan that is under way may be past it.

  std::uint64_t heals = 0;  // How often a gap in its changes was mended by a scan.

  std::string references;  // Stands for the rows of its lookups, as its own rows have them or are owed them.
  std::string stopped_by;  // The source's key of a row that has stopped it, in the version `stopped_as`.
  SchemaId stopped_as = 0;

  bool has_stated_deletes = false;  // The scan is owed to a truncation or to a dropped partition.
  Selection accepted;               // As of the last scan whose deletes were not held.
  std::vector<std::string> partitions;
  std::string continuity;  // The part of the revision that says whether the log has a gap.

  static Progress load(const stream::Stream& stream, TableId table);
  void save(ReportBatch& batch, TableId table) const;
  void save(BatchBuilder& builder, TableId table) const { save(builder.batch(), table); }

  static void fields(auto& self, auto& field) {
    field(1, self.revision);
    field(2, self.scanning);
    field(3, self.after);
    field(4, self.scanned_at);
    field(5, self.polled_at);
    field(6, self.needs_rescan);
    field(7, self.heals);
    field(8, self.references);
    field(9, self.stopped_by);
    field(10, self.stopped_as);
    field(11, self.has_stated_deletes);
    field(12, self.accepted);
    field(13, self.partitions);
    field(14, self.continuity);
  }
};

enum class Deletes : std::uint8_t { kGuarded, kTrusted };

// Has the table scanned from its start. Its source must not be being captured.
void request_scan(stream::Stream& stream, TableId table);

// While this metadata entry is set, our objects in the source may be taken from another state folder.
constexpr std::string_view kTakeOverKey = "take-over";
[[nodiscard]] inline bool may_take_over(const stream::Stream& stream) {
  return stream.metadata(kTakeOverKey) == "1";
}

[[nodiscard]] Error held_by_another_folder(const std::string& objects);

// How far a table that a log reports has come with a change of its definition.
enum class Migration : std::uint8_t {
  kNone,
  kNoticed,   // The log has shown one, so the catalog must be read.
  kDraining,  // The log is being read up to the present, for the rows from before it. A scan follows.
};

// Why a table is followed under its last plan, and only until the log has been read up to the present.
enum class Departure : std::uint8_t {
  kNone,
  kGone,      // The source has dropped or renamed it.
  kReshaped,  // It has a new key, or cannot be captured as it is now.
};

// A table while its source is being captured.
struct Table {
  // What this process knows of the scan that is under way.
  struct ScanRun {
    Clock::time_point began_at = Clock::now();
    bool is_sweep = false;  // No change is known to be missing.
    bool prepared = false;
    std::size_t chunk_rows = 1000;
    std::uint64_t rows = 0;
    std::uint64_t left_out = 0;                  // By its transform, of those rows.
    std::optional<Clock::time_point> locked_at;  // When the table was last found locked, if it still is.
  };

  Plan plan;
  SchemaPtr stored;  // What is emitted.
  SchemaPtr schema;  // What is read and reported, under the same ids. They differ if there is an evaluator.
  std::shared_ptr<transform::Evaluator> evaluator;
  std::string attachment;  // The strategy's share of the revision.
  std::string storage;     // The part of that which changes when the source rewrites the table.
  Selection selection;
  Progress progress;
  Definitions definitions;
  bool knows_definitions = false;  // Whether those reach back to the log's position.
  bool is_gap_counted = false;     // For the scan that is about to begin.
  Migration migration = Migration::kNone;
  Departure departure = Departure::kNone;
  bool live = false;      // Whether its changes are being reported.
  bool is_wanted = true;  // If not, it is neither polled nor scanned in this run.
  bool is_asked = false;  // Its poll is due, whatever its timetable says.

  ScanRun scan;
  bool scanned_from_start = false;  // Whether this process has read the first chunk of a scan.

  std::optional<Clock::time_point> whole_at;  // When the last scan began that this process has read all of.

  // A scan that is owed only to cascades waits for both of these.
  std::optional<Clock::time_point> put_off_until;
  Clock::time_point rested_at;

  // The last scan or poll failed. Nothing is lost by that: it is tried again.
  std::optional<Error> trouble;
  Clock::time_point retry_at;
  // Deletes that a new key would make are held. Counting them again takes a read of the whole table.
  struct HeldKey {
    Schema planned;
    Error error;
    Clock::time_point until;
  };
  std::optional<HeldKey> held_key;
  // A logged value could not be converted, so until the log is drained, text is the type that holds the rest.
  bool widens_to_text = false;
  bool has_reread_rows = false;  // Its transform has got values from the source that the log left out.
  std::string reported;          // The last problem that was logged.

  [[nodiscard]] bool is_ready() const {
    return live && is_wanted && migration == Migration::kNone && Clock::now() >= retry_at;
  }

  // Takes the version that is emitted under its plan.
  void set_version(SchemaPtr emitted);
  // Logs and counts that the next scan mends a gap, unless it is still the first load of this schema.
  void count_gap(const SourceContext& site, const stream::Stream& stream);
  void begin_scan(BatchBuilder& builder);
  // Says that a change was not reported. The table goes on, and is scanned soon.
  void request_rescan(BatchBuilder& builder, Deletes deletes = Deletes::kGuarded);
  // The same for what a foreign key has done. That may go on all day, so the table rests after each scan.
  void request_rescan_for_cascade(BatchBuilder& builder, Clock::time_point not_before = {});
  [[nodiscard]] bool puts_off_scan() const;
  // Comes at the end of a scan.
  void begin_rest();
  // Says that the log has a migration of it. Its rows go on, and it is scanned once they are all read.
  void notice_migration(BatchBuilder& builder);
  // As request_rescan(), where the table may also have another shape now. It rests until it is planned and
  // scanned again.
  void lose_track(BatchBuilder& builder);
  // Records `error` as the table's trouble, or throws it on if it is a transient fault of the whole source.
  void fail(const Error& error);
  // Says that a poll has succeeded.
  void recover();

  // Replaces `key` with that of `row`. Throws if a part of it is NULL, or if the row is too large.
  void key_of(std::string_view row, std::string& key) const;
  [[nodiscard]] Error null_key() const;
  [[nodiscard]] Error repeated_key(std::string_view described) const;
};

// Runs `step`, and returns its error if the connection has survived it. Any other is thrown on.
[[nodiscard]] std::optional<Error> survive(db::Database& database, const std::function<void()>& step);

}  // namespace tailrace::capture

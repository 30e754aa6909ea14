#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>

#include "capture/batch_builder.h"
#include "capture/plan.h"
#include "capture/schema/definitions.h"
#include "capture/table_states.h"
#include "stream/stream.h"
#include "transform/evaluator.h"

namespace tailrace::capture {

class PendingRows;
class TableScan;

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
  StateMachine<ScanState> scan_state;
  std::string after;       // The last key of the last chunk, in the source's order.
  Instant scanned_at = 0;  // When the last scan ended.
  Instant polled_at = 0;

  std::uint64_t heals = 0;  // How often a gap in its changes was mended by a scan.

  std::string references;  // Stands for the rows of its lookups, as its own rows have them or are owed them.
  std::string stopped_by;  // The source's key of a row that has stopped it, in the version `stopped_as`.
  SchemaId stopped_as = 0;

  bool has_stated_deletes = false;  // The scan is owed to a truncation or to a dropped partition.
  Selection accepted;               // As of the last scan whose deletes were not held.
  std::vector<std::string> partitions;
  std::string continuity;  // The part of the revision that says whether the log has a gap.

  [[nodiscard]] bool is_scanning() const {
    return scan_state == ScanState::kRunning || scan_state == ScanState::kRunningAndOwed;
  }
  [[nodiscard]] bool owes_scan() const {
    return scan_state == ScanState::kOwed || scan_state == ScanState::kRunningAndOwed;
  }

  static Progress load(const stream::Stream& stream, TableId table);
  void save(ReportBatch& batch, TableId table) const;
  void save(BatchBuilder& builder, TableId table) const { save(builder.batch(), table); }

  static void fields(auto& self, auto& field) {
    bool is_running = self.is_scanning();  // NOLINT(misc-const-correctness): a reader sets it.
    bool is_owed = self.owes_scan();       // NOLINT(misc-const-correctness): a reader sets it.
    field(1, self.revision);
    field(2, is_running);
    field(3, self.after);
    field(4, self.scanned_at);
    field(5, self.polled_at);
    field(6, is_owed);
    field(7, self.heals);
    field(8, self.references);
    field(9, self.stopped_by);
    field(10, self.stopped_as);
    field(11, self.has_stated_deletes);
    field(12, self.accepted);
    field(13, self.partitions);
    field(14, self.continuity);
    if constexpr (!std::is_const_v<std::remove_reference_t<decltype(self)>>) {
      self.scan_state = StateMachine(is_running ? ScanState::kRunning : ScanState::kIdle);
      if (is_owed) self.scan_state.apply(ScanEvent::kRequest);
    }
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

// Why a table is followed under its last plan, and only until the log has been read up to the present. It is
// what the last look at the catalog found, so any value may follow any other.
enum class Departure : std::uint8_t {
  kNone,
  kGone,      // The source has dropped or renamed it.
  kReshaped,  // It has a new key, or cannot be captured as it is now.
};

// A table while its source is being captured. Only the capture thread uses it; a scan's worker gets a copy.
struct Table {
  // What this process knows of the scan that is under way.
  struct ScanRun {
    Clock::time_point began_at = Clock::now();
    bool is_sweep = false;  // No change is known to be missing.
    bool prepared = false;
    bool has_verified_key = false;
    std::shared_ptr<TableScan> reads;  // Those that are under way. Null if none is.
    std::uint64_t rows = 0;
    std::uint64_t left_out = 0;               // By its transform, of those rows.
    bool is_locked = false;                   // As its last read found it.
    int failed_reads = 0;                     // In a row, by a transient fault.
    Clock::time_point read_again_at;          // After either of those.
    std::weak_ptr<PendingRows> pending_rows;  // Of a table without a key, while they wait for the log.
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

  StateMachine<Phase> phase;
  StateMachine<Demand> demand;
  StateMachine<Adaptation> adaptation;
  Departure departure = Departure::kNone;

  ScanRun scan;
  std::optional<Clock::time_point> whole_at;  // When the last scan began that this process has read all of.

  // A scan that is owed only to deferred requests waits for both of these.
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
  std::string reported;  // The last problem that was logged.

  // Whether its changes are being reported.
  [[nodiscard]] bool is_live() const { return capture::is_live(phase.get()); }
  [[nodiscard]] bool is_wanted() const { return demand == Demand::kScheduled || demand == Demand::kUrgent; }
  [[nodiscard]] bool is_urgent() const {
    return demand == Demand::kUrgent || demand == Demand::kSkippedUrgent;
  }
  // Whether it may be polled or scanned now.
  [[nodiscard]] bool is_ready() const {
    return phase == Phase::kFollowing && is_wanted() && Clock::now() >= retry_at;
  }
  [[nodiscard]] const std::optional<Error>& problem() const { return plan.problem ? plan.problem : trouble; }

  void set_wanted(bool wanted) { demand.apply(wanted ? DemandEvent::kWant : DemandEvent::kSkip); }

  // Whether a scan has begun, and will see every row as it is now or later.
  [[nodiscard]] bool is_scan_ahead() const {
    return progress.is_scanning() && progress.after.empty() && !scan.reads;
  }
  [[nodiscard]] bool puts_off_read() const { return Clock::now() < scan.read_again_at; }

  // Whether this process has read the first chunk of a scan. A scan that it has only resumed says nothing of
  // the earlier rows as they are now.
  [[nodiscard]] bool has_fresh_scan() const { return has_fresh_scan_; }
  void record_first_chunk() { has_fresh_scan_ = true; }
  // For a catch-up request, to which a scan that has ended is too old.
  void expire_finished_scan() { has_fresh_scan_ = has_fresh_scan_ && progress.is_scanning(); }

  // Whether its transform has ever got values from the source that the log left out.
  [[nodiscard]] bool has_reread_rows() const { return has_reread_rows_; }
  void record_reread_row() { has_reread_rows_ = true; }

  // Takes the version that is emitted under its plan.
  void set_version(SchemaPtr emitted);
  // Logs and counts that the next scan mends a gap, unless it is still the first load of this schema.
  void count_gap(const SourceContext& context, const stream::Stream& stream);
  // A gap that is found before a drain begins a scan there, and again when the table resumes. These two count
  // it once. The second comes with each scan that a resume begins, whether or not that mends a gap.
  void count_gap_before_drain(const SourceContext& context, const stream::Stream& stream);
  void count_gap_on_resume(const SourceContext& context, const stream::Stream& stream, bool has_gap);
  void begin_scan(BatchBuilder& builder);
  // Says that a change was not reported. The table goes on, and is scanned soon.
  void request_rescan(BatchBuilder& builder, Deletes deletes = Deletes::kGuarded);
  // The same for a cause that may go on all day, such as a foreign key that cascades. The table rests after
  // each of these scans.
  void request_deferred_rescan(BatchBuilder& builder, Clock::time_point not_before = {});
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
  // The same for a fault that is known to be this table's alone.
  void note_trouble(const Error& error);
  // Says that a poll has succeeded.
  void recover();

  // Replaces `key` with that of `row`. Throws if a part of it is NULL, or if the row is too large.
  void key_of(std::string_view row, std::string& key) const;
  [[nodiscard]] Error null_key() const;
  [[nodiscard]] Error repeated_key(std::string_view described) const;

 private:
  bool has_fresh_scan_ = false;
  bool has_reread_rows_ = false;
  bool is_gap_counted_ = false;
};

// Runs `step`, and returns its error if the connection has survived it. Any other is thrown on.
[[nodiscard]] std::optional<Error> survive(db::Database& database, const std::function<void()>& step);

}  // namespace tailrace::capture

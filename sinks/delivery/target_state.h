#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "sinks/capabilities.h"
#include "stream/stream.h"

namespace tailrace::sinks {

// How a target takes events.
enum class TargetPhase : std::uint8_t {
  kAwaitingBackfill,    // It has missed some, and gets none until it is backfilled.
  kStreaming,           // It has every one up to the sink's offset.
  kAwaitingRepair,      // It goes on taking them, and is compared and backfilled as soon as possible.
  kHeld,                // It has every one up to a cursor of its own.
  kHeldAwaitingRepair,  // It catches up first.
};

// Whose rows a target has.
enum class Ownership : std::uint8_t {
  kOurs,
  kBeingCreated,  // We have written no row, so any that it has are another's.
  kTakenOver,     // They are from a lost state folder, and it has not been backfilled since.
};

enum class TargetTransition : std::uint8_t {
  kCreationBegun,
  kCreated,
  kTakenOver,
  kStartedBlank,  // It is new, and none of its table's events has gone by.
  kMissedEvents,
  kLostValues,
  kHeld,  // Also for one that is held already.
  kCaughtUp,
  kBackfilled,
};

// What a sink stores about one of its targets. It lies in the sink, so it is restored with the target.
class TargetState {
 public:
  std::string table_name;
  Load load = Load::kUpsert;
  TableId table = 0;  // 0 if another state folder loaded it.
  std::string lineage;
  std::string key;        // The signature of the key that the rows have.
  Seq backfilled_at = 0;  // The events up to here came as one backfill.
  // The table's own offset. It is past the sink's while other tables are replayed, or after a flush that only
  // some tables finished. It is the cursor of a table that is held.
  Seq resumes_after = 0;
  Seq keyed_at = 0;            // The events up to here had another key.
  SchemaId version = 0;        // The last one that it was prepared for.
  std::string version_digest;  // A restored state folder may give that id to another.

  [[nodiscard]] bool allows(TargetTransition transition) const;
  // The only way in which the phase and the ownership change. It must be allowed. With kHeld, the events up
  // to `loaded_once` have been loaded before.
  void apply(TargetTransition transition, Seq loaded_once = 0);

  [[nodiscard]] TargetPhase phase() const { return phase_; }
  [[nodiscard]] Ownership ownership() const { return ownership_; }
  // Set from when it is held until it has caught up or is backfilled. Events up to here come as a replay.
  [[nodiscard]] std::optional<Seq> held_at() const { return held_at_; }

  // Whether it has every event up to its offset.
  [[nodiscard]] bool is_whole() const { return phase_ != TargetPhase::kAwaitingBackfill; }
  [[nodiscard]] bool is_held() const {
    return phase_ == TargetPhase::kHeld || phase_ == TargetPhase::kHeldAwaitingRepair;
  }
  // Whether it takes events along with the other tables.
  [[nodiscard]] bool is_streaming() const { return is_whole() && !is_held(); }
  [[nodiscard]] bool is_being_created() const { return ownership_ == Ownership::kBeingCreated; }
  [[nodiscard]] bool wants_backfill() const { return !is_whole() || phase_ == TargetPhase::kAwaitingRepair; }
  // Whether each row is what its events have left, unless StaleRows names it.
  [[nodiscard]] bool knows_stale_rows() const;

  // An empty one if the sink has none.
  static TargetState of(const Sink& sink, const TargetSpec& spec);
  static bool has_any(const Sink& sink);
  // The names of all that the sink has, by their tables.
  static std::multimap<TableId, std::string> names_by_table(const Sink& sink);
  static std::string name_for(const TargetSpec& spec);
  void save(Sink& sink, const std::string& name) const;
  // Saves what `edit` makes of each.
  static void edit_all(Sink& sink, const std::function<void(const std::string& name, TargetState&)>& edit);

  // The phase and the ownership are stored as flags.
  template <typename Self>
  static void fields(Self& self, auto& field) {
    Flags flags = self.to_flags();  // NOLINT(misc-const-correctness): a reader sets them.
    field(1, self.table_name);
    field(2, self.load);
    field(3, self.table);
    field(4, self.lineage);
    field(5, self.key);
    field(6, flags.is_whole);
    field(7, self.backfilled_at);
    field(8, self.resumes_after);
    field(9, self.keyed_at);
    field(10, self.version);
    field(11, self.version_digest);
    field(12, flags.is_taken_over);
    field(13, self.held_at_);
    field(14, flags.is_being_created);
    field(15, flags.needs_repair);
    field(16, self.tracks_stale_rows_);
    if constexpr (!std::is_const_v<Self>) self.restore(flags);
  }

 private:
  struct Flags {
    bool is_whole = false;
    bool is_taken_over = false;
    bool is_being_created = false;
    bool needs_repair = false;
  };

  [[nodiscard]] Flags to_flags() const;
  void restore(Flags flags);

  TargetPhase phase_ = TargetPhase::kAwaitingBackfill;
  Ownership ownership_ = Ownership::kOurs;
  std::optional<Seq> held_at_;
  bool tracks_stale_rows_ = false;  // Not so in a target as an earlier release has left it.
};

// Throws unless a sink that stands at `offset` belongs to `stream`, which is null if there is none yet.
void check_offset(const StreamOffset& offset, const stream::Stream* stream);

// A table that a sink has been looked at for.
struct AssessedTable {
  TargetSpec spec;
  TargetState state;

  bool holds_events = false;  // As against rows under a key.
  bool is_reloaded = false;
  bool has_rows = false;    // The target, when it was looked at.
  bool is_missing = false;  // The target did not exist then.
  Seq prepared_at = 0;      // The sink's offset at that time.
  float max_deletes = 1;
};

// Decides how a table goes on in a sink that stands at `offset`, and changes nothing. Throws if it cannot.
// `stream` is null if there is none yet.
[[nodiscard]] AssessedTable assess(const Route& route, Sink& sink, const Schema& schema,
                                   const config::Options& table, const stream::Stream* stream, Seq offset);

// A sink that commits each table by itself may have stopped between two of them. Moves the state of a table
// that is further than it says, so that no event comes twice. The sink stands at `offset`.
void follow_durable_offset(Sink& sink, const stream::Stream& stream, AssessedTable& assessed, Seq offset);

}  // namespace tailrace::sinks

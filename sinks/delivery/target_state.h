#pragma once

#include <functional>
#include <optional>
#include <string>

#include "sinks/sink.h"
#include "stream/stream.h"

namespace tailrace::sinks {

// What a sink notes about one of its targets. It lies in the sink, so it is restored with the target.
struct TargetState {
  std::string table_name;
  Load load = Load::kUpsert;
  TableId table = 0;  // 0 if another state folder loaded it.
  std::string lineage;
  std::string key;  // The signature of the key that the rows have.
  bool is_whole =
      false;  // Whether it has every event up to the offset. If not, it gets none until it is backfilled.
  Seq backfilled_at = 0;  // The events up to here came as one backfill.
  Seq resumes_after =
      0;  // Past the offset while other tables are replayed. The cursor of a table that is held.

  Seq keyed_at = 0;            // The events up to here had another key.
  SchemaId version = 0;        // The last one that it was prepared for.
  std::string version_digest;  // A restored state folder may give that id to another.
  bool is_taken_over = false;  // From a lost state folder, and not backfilled since.

  // Set while the table has a cursor of its own. The events up to here had been loaded once.
  std::optional<Seq> held_at;

  bool is_being_created = false;  // We have written no row, so any that the target has are another's.
  bool needs_repair = false;  // It goes on taking events, and is compared and backfilled as soon as possible.

  [[nodiscard]] bool is_streaming() const { return is_whole && !held_at; }
  [[nodiscard]] bool is_up_to_date() const { return is_whole && !held_at && !needs_repair; }
  // A table with a cursor catches up first.
  [[nodiscard]] bool wants_backfill() const { return !is_whole || (needs_repair && !held_at); }

  // An empty one if the sink has none.
  static TargetState of(const Sink& sink, const TargetSpec& spec);
  static bool has_any(const Sink& sink);
  static std::string name_for(const TargetSpec& spec);
  void save(Sink& sink, const std::string& name) const;
  // Saves what `edit` makes of each.
  static void edit_all(Sink& sink, const std::function<void(const std::string& name, TargetState&)>& edit);

  static void fields(auto& self, auto& field) {
    field(1, self.table_name);
    field(2, self.load);
    field(3, self.table);
    field(4, self.lineage);
    field(5, self.key);
    field(6, self.is_whole);
    field(7, self.backfilled_at);
    field(8, self.resumes_after);
    field(9, self.keyed_at);
    field(10, self.version);
    field(11, self.version_digest);
    field(12, self.is_taken_over);
    field(13, self.held_at);
    field(14, self.is_being_created);
    field(15, self.needs_repair);
  }
};

// Throws unless a sink that stands at `offset` belongs to `stream`, which is null if there is none yet.
void check_offset(const StreamOffset& offset, const stream::Stream* stream);

// A table that a sink has been looked at for.
struct AssessedTable {
  TargetSpec spec;
  TargetState state;

  bool holds_events = false;  // As against rows under a key.
  bool is_reloaded = false;
  bool has_rows = false;  // The target, when it was looked at.
  Seq prepared_at = 0;    // The sink's offset at that time.
  float max_deletes = 1;
};

// Decides how a table goes on in a sink that stands at `offset`, and changes nothing. Throws if it cannot.
// `stream` is null if there is none yet.
[[nodiscard]] AssessedTable assess(const Route& route, Sink& sink, const Schema& schema,
                                   const config::Options& table, const stream::Stream* stream, Seq offset);

}  // namespace tailrace::sinks

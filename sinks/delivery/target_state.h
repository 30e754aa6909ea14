#pragma once

#include <functional>
#include <optional>
#include <string>

#include "sinks/sink.h"
#include "stream/stream.h"

namespace tailrace::sinks {

// What a sink notes about one of its targets. It lies in the sink, so it is restored with the target.
struct Record {
  std::string table_name;
  Load load = Load::kUpsert;
  TableId table = 0;  // 0 if another state folder loaded it.
  std::string lineage;
  std::string key;  // The signature of the key that the rows have.
  bool is_whole =
      false;          // Whether it has every event up to the mark. If not, it gets none until it is filled.
  Seq filled_at = 0;  // The events up to here came as one fill.
  Seq resumes_after =
      0;  // Past the mark while other tables are replayed. The cursor of a table that is held.

  Seq keyed_at = 0;            // The events up to here had another key.
  SchemaId version = 0;        // The last one that it was prepared for.
  std::string version_digest;  // A restored state folder may give that id to another.
  bool is_taken_over = false;  // From a lost state folder, and not filled since.

  // Set while the table has a cursor of its own. The events up to here had been loaded once.
  std::optional<Seq> held_at;

  bool is_being_created = false;  // We have written no row, so any that the target has are another's.
  bool needs_repair = false;      // It goes on taking events, and is compared and filled as soon as possible.

  [[nodiscard]] bool is_up_to_date() const { return is_whole && !held_at && !needs_repair; }
  // A table with a cursor catches up first.
  [[nodiscard]] bool wants_fill() const { return !is_whole || (needs_repair && !held_at); }

  // An empty one if the sink has none.
  static Record of(const Sink& sink, const Task& task);
  static bool has_any(const Sink& sink);
  static std::string name_for(const Task& task);
  void save(Sink& sink, const std::string& name) const;
  // Saves what `edit` makes of each.
  static void edit_all(Sink& sink, const std::function<void(const std::string& name, Record&)>& edit);
};

// Throws unless a sink that stands at `mark` belongs to `stream`, which is null if there is none yet.
void check_mark(const Mark& mark, const stream::Stream* stream);

// A table that a sink has been looked at for.
struct Feed {
  Task task;
  Record record;

  bool holds_events = false;  // As against rows under a key.
  bool is_reloaded = false;
  bool has_rows = false;  // The target, when it was looked at.
  Seq prepared_at = 0;    // The sink's mark at that time.
  float max_deletes = 1;
};

// Decides how a table goes on in a sink that stands at `mark`, and changes nothing. Throws if it cannot.
// `stream` is null if there is none yet.
[[nodiscard]] Feed assess(const Route& route, Sink& sink, const Schema& schema, const config::Options& table,
                          const stream::Stream* stream, Seq mark);

}  // namespace tailrace::sinks

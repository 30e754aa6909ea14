#pragma once

#include <map>
#include <optional>
#include <set>

#include "sinks/delivery/target_state.h"

namespace tailrace::sinks {

// A table that a sink does not load along with the others.
struct HeldTable {
  std::optional<Seq> cursor;   // It has the events up to here. Nothing if its target is to be backfilled.
  std::optional<Error> error;  // Nothing if it is paused, or catching up.
};

// The held tables of one sink, and when to try them again. Their cursors are in the sink's target states.
class HeldTables {
 public:
  HeldTables(const Route& route, const stream::Stream& stream, Sink& sink);

  // Gives the table a cursor at `loaded` unless it has one. The caller commits.
  void stop(TableId table, Seq loaded, Seq furthest);
  // Logs the error. The next try comes after a while, or with `needs_event` once the table has a new one.
  void fail(const TableError& error, Clock::duration cost, bool needs_event);
  // The table's target state has changed.
  void track(const TargetState& state);
  void recover(TableId table);

  [[nodiscard]] bool is_paused(TableId table) const { return paused_.contains(table); }
  [[nodiscard]] bool is_waiting(TableId table) const;
  [[nodiscard]] bool has_cursor(TableId table) const { return cursors_.contains(table); }
  [[nodiscard]] bool has_cursors() const { return !cursors_.empty(); }
  // Ends the waits that are over, or all of them. Returns whether there were any.
  bool wake(bool all);

  [[nodiscard]] std::map<TableId, HeldTable> list() const;

 private:
  struct Failure {
    TableError error;
    int count = 0;
    bool is_waiting = true;
    Clock::time_point retry_at;
    std::optional<Seq> last_seq;
    std::uint64_t catalog_version = 0;  // A new version of the table may be the cure.
  };

  Route route_;
  const stream::Stream& stream_;
  Sink& sink_;
  std::set<TableId> paused_;
  std::map<TableId, Seq> cursors_;
  std::map<TableId, Failure> failures_;
};

}  // namespace tailrace::sinks

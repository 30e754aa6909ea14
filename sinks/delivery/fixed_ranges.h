#pragma once

#include <optional>

#include "sinks/delivery/transaction_runs.h"

// A sink that commits each table by itself may have had part of a run when it fails. So the run's end is
// stored in its metadata before anything is written, and every retry ends there too, however far the log has
// grown. The caller flushes what these change.
namespace tailrace::sinks {

// Where the first run of the range ended when it was last tried. Nothing if it never was.
[[nodiscard]] std::optional<Seq> find_fixed_end(const Sink& sink, const EventRange& range);
void fix_range(Sink& sink, const EventRange& range, const StreamOffset& end);
// Its run has been written, or its table needs it no longer.
void release_range(Sink& sink, const EventRange& range);
// The table is held at `cursor`. When it catches up, it begins with the run that it has left.
void keep_range_for(Sink& sink, TableId table, Seq cursor);

// A run that was begun may hold events that a restored state folder no longer has. Then every target is left
// to be backfilled, as any may have them. Returns whether that is so.
[[nodiscard]] bool drop_lost_ranges(Sink& sink, const stream::Stream& stream);

}  // namespace tailrace::sinks

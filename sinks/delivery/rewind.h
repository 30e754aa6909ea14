#pragma once

#include <string>

#include "sinks/sink.h"
#include "stream/stream.h"

// The ways in which a sink's offset moves other than by loading.
namespace tailrace::sinks {

// Has the sink's next loader load the events after `from` again: all, or those of the tables that `table`
// names. No loader of the sink may be running.
void request_replay(stream::Stream& stream, const std::string& sink, Seq from, const std::string& table);

// Moves the open sink from `stored` as requested, and returns where it then stands. If the events that it
// needs are no longer retained, it goes to the head, and the targets that miss some are left to be
// backfilled.
StreamOffset settle(const Route& route, Sink& sink, stream::Stream& stream, const StreamOffset& stored);

// The furthest that the sink has ever come. Events up to there are replayed.
[[nodiscard]] Seq furthest(const Sink& sink, Seq offset);

// Joins a sink that was loaded from a lost or later state to the stream's head, with every target left to be
// compared and backfilled. The head must not be before furthest().
void take_over(Sink& sink, const stream::Stream& stream);

}  // namespace tailrace::sinks

#pragma once

#include <map>
#include <mutex>
#include <string>

#include "stream/stream.h"

namespace tailrace::daemon {

// Counts the events of held tables that a sink has loaded past. Only the log can tell, so it remembers how
// far it has read, and a long pause costs each status only the new events. Any thread may call.
class Backlog {
 public:
  using Cursors = std::map<TableId, Seq>;
  using Counts = std::map<TableId, std::uint64_t>;

  // The retained events of each table after its cursor and up to `loaded`. With `is_bounded`, one call reads
  // only so much of the log, and the counts of a larger backlog grow over the next calls.
  Counts count(const stream::Stream& stream, const std::string& sink, const Cursors& cursors, Seq loaded,
               bool is_bounded);

 private:
  struct Progress {
    Cursors cursors;
    Seq counted_to = 0;
    Counts counts;
  };

  static void read_on(const stream::Stream& stream, Seq loaded, bool is_bounded, Progress& progress);

  std::mutex mutex_;
  std::map<std::string, Progress> sinks_;
};

}  // namespace tailrace::daemon

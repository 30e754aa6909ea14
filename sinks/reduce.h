#pragma once

#include <span>
#include <vector>

#include "db/database.h"
#include "sinks/sink.h"

namespace tailrace::sinks {

// What a run of events leaves of one table: each key once, in its last state, and each list sorted by key.
struct NetChanges {
  const Schema* schema = nullptr;
  bool is_reset = false;  // Every row goes first. The rows of a table without a key are all in `added`.
  std::vector<db::Change> removed;
  std::vector<db::Change> changed;  // The key had a row before the run.
  std::vector<db::Change> added;
};

// The result borrows from the events.
[[nodiscard]] std::vector<NetChanges> reduce(std::span<const Delivery> deliveries);

}  // namespace tailrace::sinks

#pragma once

#include <string>
#include <vector>

#include "db/database.h"
#include "sinks/sink.h"

namespace tailrace::sinks {

// Views that read a NAME_dropped_N copy while NAME itself is loaded. Earlier releases renamed a column to
// make its copy, and the views on it went along.
struct ViewsOnCopy {
  std::string copy;
  std::string original;
  std::vector<std::string> views;
};

// `newest` is the newest version of the table that `target` is loaded from, with the target's names.
[[nodiscard]] std::vector<ViewsOnCopy> find_views_on_copies(db::Database& database,
                                                            const db::TableInfo& target,
                                                            const Schema& newest);

// What `check` says of them.
[[nodiscard]] std::vector<std::string> describe_views_on_copies(const Route& route, Sink& sink,
                                                                const TargetSpec& spec);

}  // namespace tailrace::sinks

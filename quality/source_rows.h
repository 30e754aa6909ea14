#pragma once

#include <functional>
#include <string>

#include "capture/plan.h"
#include "daemon/selection.h"
#include "transform/evaluator.h"

// For the commands that read the sources themselves, and need neither the state folder nor the sinks.
namespace tailrace::quality {

struct SourceTable {
  const capture::SourceContext& context;
  const capture::Plan& plan;

  // Gets a row of the plan's schema, and what becomes of it.
  using Visit = std::function<void(std::string_view row, const transform::Outcome&)>;
  // In key order, a page at a time, at the source's scan_rows_per_second.
  void each_row(std::uint64_t most, const Visit& visit) const;
};

// Visits the tables that `selection` names, and returns the errors of those that failed. With
// `takes_keyless`, a table without a key is planned as if it were reloaded.
std::vector<Error> each_source_table(config::Config config, const daemon::Selection& selection,
                                     bool takes_keyless, const std::function<void(const SourceTable&)>& visit,
                                     const std::stop_token& stop = {});

}  // namespace tailrace::quality

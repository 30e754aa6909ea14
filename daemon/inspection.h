#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "daemon/findings.h"
#include "daemon/selection.h"
#include "stream/stream.h"

namespace tailrace::daemon {

// What a configuration would meet in its sources and sinks.
struct Inspection {
  struct Problem {
    std::string place;
    Error error;
    bool concerns_table = false;  // As against a whole source or sink.
  };

  std::vector<std::vector<std::string>> tables = {{"source", "table", "capture", "key", "targets"}};
  std::vector<std::vector<std::string>> types = {{"source", "table", "column", "type", "sink", "type there"}};
  std::vector<Finding> findings;  // The notes and the problems, in the order in which they were found.
  std::vector<Problem> problems;
  std::vector<SchemaPtr> known;  // Every selected table, with only its name.
};

// A reload must neither wait for reads of whole tables, nor be refused because a table or a target would then
// wait. So it leaves out what only forecasts that.
enum class InspectFor : std::uint8_t { kCheck, kReload };

// Null for a source that has none yet.
using OpenStream = std::function<std::shared_ptr<const stream::Stream>(const std::string& source)>;

// Looks at each source and its tables, and then at each sink and its targets, as far as `selection` names
// them. It changes nothing.
[[nodiscard]] Inspection inspect(const config::Config& config, const Selection& selection, InspectFor purpose,
                                 const OpenStream& open_stream, const std::stop_token& stop);

}  // namespace tailrace::daemon

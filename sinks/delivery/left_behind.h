#pragma once

#include <functional>
#include <string>
#include <vector>

#include "sinks/sink.h"
#include "stream/stream.h"

// Targets that stay as they are while their table is renamed, dropped or no longer selected. Whoever reads
// one sees no error, only rows that grow old.
namespace tailrace::sinks {

// A message for each, which names the target and the table. The sink has read its metadata entries, and is
// outside a transaction. `is_captured` tells whether the source still has a table, and the configuration
// selects it.
[[nodiscard]] std::vector<std::string> find_left_behind(
    const Route& route, Sink& sink, const stream::Catalog& catalog,
    const std::function<bool(const Schema&)>& is_captured);

// Logs those that are new, and stores all in the stream.
void report_left_behind(const Route& route, Sink& sink, stream::Stream& stream);
// The messages that were last stored for the sink.
[[nodiscard]] std::vector<std::string> reported_left_behind(const stream::Stream& stream,
                                                            const std::string& sink);

}  // namespace tailrace::sinks

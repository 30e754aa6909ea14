#pragma once

#include <string>
#include <vector>

#include "sinks/hiding/traced_column.h"

namespace tailrace::sinks {

// For a sink that cannot take back what it has written: its files or its topic, as "file PATH" or "topic
// NAME", as far as they may hold the column's clear values.
[[nodiscard]] std::vector<std::string> out_of_reach(const Route& route, Sink& sink, const TargetSpec& spec,
                                                    const TracedColumn& traced, const stream::Stream* stream);

}  // namespace tailrace::sinks

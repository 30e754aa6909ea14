#pragma once

#include <string>
#include <vector>

#include "sinks/sink.h"

namespace tailrace::sinks {

// For `check`: the names in the spec's target that a person would not guess from the sink's `names`.
[[nodiscard]] std::vector<std::string> describe_names(const Route& route, Sink& sink, const TargetSpec& spec,
                                                      const config::Options& table);

}  // namespace tailrace::sinks

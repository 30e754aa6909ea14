#pragma once

#include "sinks/sink.h"

namespace tailrace::sinks {

// Nothing if the target's rows cannot be read.
[[nodiscard]] inline std::optional<Contents> read_contents(Sink& sink, const TargetSpec& spec) {
  return sink.contents(spec);
}

// None if the target has no types.
[[nodiscard]] inline std::vector<Mapping> map_types(Sink& sink, const TargetSpec& spec) {
  return sink.map_types(spec);
}

}  // namespace tailrace::sinks

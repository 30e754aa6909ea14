#pragma once

#include "sinks/sink.h"
#include "stream/stream.h"

namespace tailrace::sinks {

// If the table's source_value has changed since its SQL target was last loaded, begins a transaction that
// gives its rows and metadata the new origin, and has the target filled. Returns whether there is one to
// commit. The spec needs only its version and its target.
[[nodiscard]] bool move_from_former_origin(Sink& sink, const stream::Stream& stream, const TargetSpec& spec);

}  // namespace tailrace::sinks

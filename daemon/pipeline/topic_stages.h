#pragma once

#include "daemon/pipeline/pipeline.h"
#include "sinks/sink.h"

// What a pipeline does for a source that reads topics.
namespace tailrace::daemon {

// In the place of capture: keeps the status registry's tables up to date until a stop.
void watch_topics(const PipelineContext& context, Mode mode, const std::stop_token& stop);

// Returns the gravest error of a partition that has stopped. Only one sink of a source may count its tables.
std::optional<Error> load_topics(const PipelineContext& context, const sinks::Route& route, Mode mode,
                                 bool counts_tables);

}  // namespace tailrace::daemon

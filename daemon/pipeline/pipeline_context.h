#pragma once

#include <vector>

#include "capture/catch_up.h"
#include "config/config.h"
#include "daemon/status/status_registry.h"
#include "sinks/delivery/target_claims.h"
#include "stream/stream.h"

namespace tailrace::daemon {

// What outlasts the pipelines of one source.
struct PipelineContext {
  const config::Config& config;
  const config::Endpoint& source;
  stream::Stream& stream;
  sinks::TargetClaims& claims;
  StatusRegistry& registry;
  capture::CatchUpQueue& catch_ups;
};

// Those to which any entry of the configuration can send a table of `source`.
[[nodiscard]] std::vector<const config::Endpoint*> sinks_of(const config::Config& config,
                                                            const config::Endpoint& source);

}  // namespace tailrace::daemon

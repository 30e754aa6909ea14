#pragma once

#include <atomic>
#include <stop_token>
#include <vector>

#include "daemon/pipeline/pipeline_context.h"

namespace tailrace::daemon {

// Keeps a source's log within `retain` and `max_size`, as far as its sinks allow.
class RetentionEnforcer {
 public:
  explicit RetentionEnforcer(const PipelineContext& context);

  // Drops the events that need not be kept.
  void trim();
  // Returns once the log is below max_size. Throws if it is not and `is_hopeless` is set.
  void wait(const std::atomic<bool>& is_hopeless, const std::stop_token& stop);

 private:
  void measure_held_log(const std::stop_token& stop);

  PipelineContext context_;
  stream::Retention retention_;
  std::vector<const config::Endpoint*> sinks_;
};

}  // namespace tailrace::daemon

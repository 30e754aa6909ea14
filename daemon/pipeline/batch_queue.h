#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include <stop_token>

#include "base/system.h"
#include "capture/batch_builder.h"

namespace tailrace::daemon {

// The bounded queue from a source's capture thread to its merge thread. Every wait throws Interrupted
// once a stop is requested.
class BatchQueue final : public capture::BatchConsumer {
 public:
  BatchQueue(std::size_t max_weight, std::stop_token stop)
      : max_weight_(max_weight), stop_(std::move(stop)) {}

  void send(ReportBatch batch) override;
  void await_durable() override;

  // The waiting batches, joined as far as they can be: so checkpoints grow under a backlog, and hold a
  // single transaction when idle. Nothing if none came within `timeout`.
  std::optional<ReportBatch> take(Duration timeout);
  // Says that the last batch that was taken has been merged.
  void done();

 private:
  std::size_t max_weight_;
  std::stop_token stop_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<ReportBatch> batches_;
  std::size_t weight_ = 0;
  bool is_merging_ = false;
  bool expects_more_ = false;
  Clock::time_point backlog_until_;
};

}  // namespace tailrace::daemon

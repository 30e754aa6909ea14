#include "daemon/pipeline/batch_queue.h"

#include "base/heartbeat.h"

namespace tailrace::daemon {

constexpr Duration kBacklogPatience(500);

void BatchQueue::send(ReportBatch batch) {
  const Heartbeat::Rest rest;
  std::unique_lock lock(mutex_);
  changed_.wait(lock, stop_, [&] { return batches_.empty() || weight_ + batch.weight() <= max_weight_; });
  check_stop(stop_);
  constexpr std::size_t kFull = capture::BatchBuilder::kSendWeight;
  const bool is_large = batch.is_joinable() && batch.weight() >= kFull / 2;
  expects_more_ = batches_.empty() && is_large && batch.weight() >= kFull && Clock::now() < backlog_until_;
  backlog_until_ = is_large ? Clock::now() + kBacklogPatience : Clock::time_point();
  weight_ += batch.weight();
  if (!batches_.empty() && batches_.back().is_joinable() && batch.is_joinable()) {
    batches_.back().append(batch);
  } else {
    batches_.push_back(std::move(batch));
  }
  changed_.notify_all();
}

void BatchQueue::await_durable() {
  const Heartbeat::Rest rest;
  std::unique_lock lock(mutex_);
  expects_more_ = false;
  changed_.notify_all();
  changed_.wait(lock, stop_, [&] { return batches_.empty() && !is_merging_; });
  check_stop(stop_);
}

std::optional<ReportBatch> BatchQueue::take(Duration timeout) {
  const Heartbeat::Rest rest;
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, stop_, timeout, [&] { return !batches_.empty(); });
  // A full batch right after a large one means a backlog, and a larger one is cheaper still for the index and
  // the targets.
  changed_.wait_for(lock, stop_, kBacklogPatience, [&] { return !expects_more_; });
  check_stop(stop_);
  if (batches_.empty()) return std::nullopt;
  ReportBatch batch = std::move(batches_.front());
  batches_.pop_front();
  expects_more_ = false;
  weight_ -= batch.weight();
  is_merging_ = true;
  changed_.notify_all();
  return batch;
}

void BatchQueue::done() {
  const std::scoped_lock lock(mutex_);
  is_merging_ = false;
  changed_.notify_all();
}

}  // namespace tailrace::daemon

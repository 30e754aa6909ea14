#pragma once

#include "merge/merger.h"
#include "sinks/delivery/loader.h"
#include "tests/simulation/world.h"

namespace tailrace::simulation {

// One life of the product: the real capture, merge, stream and loader, on one thread.
//
// Capture runs at the bottom of the stack. Whenever a stage calls a model, the dice may give a turn to the
// stages that are not in the middle of one. So a seed fixes how they interleave.
class Process final : public capture::BatchConsumer {
 public:
  Process(const config::Config& config, std::stop_token stop);

  // Ends by Interrupted.
  [[noreturn]] void run();
  // Has the judge see what is new, and perhaps gives a turn to merge or to the loader.
  void take_turns();
  void request_replay();

  [[nodiscard]] const std::string& last_error() const { return last_error_; }

  void send(ReportBatch batch) override;
  void await_durable() override;

 private:
  void capture();
  void merge_some();
  void load_some();

  const config::Config& config_;
  std::stop_token stop_;
  World& world_ = *world();
  Dice& dice_ = world_.dice;
  stream::Stream stream_;
  Seq start_;
  sinks::TargetClaims claims_;
  std::deque<ReportBatch> queue_;
  std::unique_ptr<merge::Merger> merger_;
  std::unique_ptr<sinks::Loader> loader_;
  bool is_merging_ = false;
  bool is_loading_ = false;
  int merge_pace_ = 1 + dice_.below(6);
  int load_pace_ = 1 + dice_.below(12);
  std::string last_error_;
};

}  // namespace tailrace::simulation

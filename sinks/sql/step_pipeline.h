#pragma once

#include <functional>
#include <map>
#include <span>
#include <vector>

#include "db/backoff.h"
#include "db/roles/pipelining.h"
#include "sinks/sql/write_steps.h"

namespace tailrace::sinks {

// Runs the steps of a write in one round trip, whatever their number.
//
// Their statements are queued under a savepoint. If one fails, all are rolled back. Its step is then run the
// awaited way, which deals with collisions and names a rejected row, and the steps before and after it are
// queued again. A table whose steps keep failing is awaited from the start, so that the others are not
// written twice at each commit.
class StepPipeline {
 public:
  using Step = WriteSteps::Step;
  // Runs the step at that index the awaited way. Returns false to end the write.
  using RunAwaited = std::function<bool(std::size_t)>;

  // Without a `pipeline`, each step is awaited.
  explicit StepPipeline(db::Pipelining* pipeline) : pipeline_(pipeline) {}

  // Inside a transaction. `trailer`, if set, queues statements that share the last round trip. Returns
  // whether those have run, with the results that they expect.
  bool run(std::span<const Step> steps, const RunAwaited& run_awaited, const std::function<void()>& trailer);

 private:
  struct Progress {
    const Step* step = nullptr;
    bool is_awaited = false;
    int failures = 0;
    std::uint64_t end = 0;  // The position after its statements.
  };
  enum class Outcome : std::uint8_t { kDone, kTrailerFailed, kRolledBack };

  std::vector<Progress> start(std::span<const Step> steps);
  Outcome fly(std::span<Progress> steps, const std::function<void()>& trailer);
  bool queue(std::span<Progress> steps);
  bool blame(std::span<Progress> steps, std::uint64_t first, const db::PipelineFailure& failure);
  void await_next_time(Progress& progress);

  db::Pipelining* pipeline_;
  std::map<TableId, db::Backoff> backoffs_;
};

}  // namespace tailrace::sinks

#include "sinks/sql/step_pipeline.h"

#include <algorithm>
#include <optional>

#include "sinks/sink.h"

namespace tailrace::sinks {
namespace {

constexpr std::uint64_t kMostAwaitedWrites = 64;
constexpr int kMostQueuedTries = 3;

TableError error_in(const WriteSteps::Step& step, const Error& error) {
  return {error.within("table " + step.schema->name.text()), step.schema->table_id};
}

class QueuedScope {
 public:
  explicit QueuedScope(db::Pipelining& pipeline) : pipeline_(pipeline) { pipeline_.set_queues_writes(true); }
  QueuedScope(const QueuedScope&) = delete;
  QueuedScope& operator=(const QueuedScope&) = delete;
  ~QueuedScope() { pipeline_.set_queues_writes(false); }

 private:
  db::Pipelining& pipeline_;
};

}  // namespace

bool StepPipeline::run(std::span<const Step> steps, const RunAwaited& run_awaited,
                       const std::function<void()>& trailer) {
  std::vector<Progress> all = start(steps);
  for (std::span<Progress> rest = all; !rest.empty();) {
    if (rest[0].is_awaited) {
      if (!run_awaited(all.size() - rest.size())) return false;
      rest = rest.subspan(1);
      continue;
    }
    const std::span<Progress> some(rest.begin(), std::ranges::find_if(rest, &Progress::is_awaited));
    const bool has_trailer = trailer && some.size() == rest.size();
    const Outcome outcome = fly(some, has_trailer ? trailer : nullptr);
    if (outcome == Outcome::kRolledBack) continue;
    if (has_trailer) return outcome == Outcome::kDone;
    rest = rest.subspan(some.size());
  }
  return false;
}

std::vector<StepPipeline::Progress> StepPipeline::start(std::span<const Step> steps) {
  std::vector<Progress> all;
  all.reserve(steps.size());
  for (const Step& step : steps) {
    const TableId table = step.schema->table_id;
    const auto found = backoffs_.find(table);
    const bool has_failed = found != backoffs_.end();
    if (has_failed && (all.empty() || all.back().step->schema->table_id != table)) found->second.next_turn();
    all.push_back(
        {.step = &step, .is_awaited = pipeline_ == nullptr || (has_failed && found->second.is_active())});
  }
  return all;
}

// What ends the savepoint stays in the queue, and goes with whatever is sent next.
StepPipeline::Outcome StepPipeline::fly(std::span<Progress> steps, const std::function<void()>& trailer) {
  Outcome outcome = Outcome::kDone;
  for (Progress& each : steps) each.end = UINT64_MAX;
  std::uint64_t first = UINT64_MAX;
  try {
    pipeline_->queue("SAVEPOINT pipeline", std::nullopt);
    first = pipeline_->position();
    if (!queue(steps)) {
      outcome = Outcome::kRolledBack;
    } else if (trailer) {
      trailer();
    }
    pipeline_->await();
  } catch (const db::PipelineFailure& failure) {
    const bool is_in_steps = blame(steps, first, failure);
    if (outcome == Outcome::kDone) outcome = is_in_steps ? Outcome::kRolledBack : Outcome::kTrailerFailed;
  }
  if (outcome == Outcome::kRolledBack) pipeline_->queue("ROLLBACK TO SAVEPOINT pipeline", std::nullopt);
  pipeline_->queue("RELEASE SAVEPOINT pipeline", std::nullopt);
  return outcome;
}

// Returns false if a step has failed by itself, as for a value that cannot be encoded.
bool StepPipeline::queue(std::span<Progress> steps) {
  const QueuedScope scope(*pipeline_);
  for (Progress& each : steps) {
    try {
      each.step->write(each.step->changes);
    } catch (const db::PipelineFailure&) {
      throw;
    } catch (const Error& error) {
      if (error.fault() == Fault::kTransient) throw error_in(*each.step, error);
      await_next_time(each);
      return false;
    }
    each.end = pipeline_->position();
  }
  return true;
}

// Returns whether any step has failed. Throws an error that no other way of writing would avoid.
bool StepPipeline::blame(std::span<Progress> steps, std::uint64_t first, const db::PipelineFailure& failure) {
  const Progress* previous = nullptr;
  for (const db::PipelineFailure::Statement& statement : failure.statements()) {
    const auto found = std::ranges::upper_bound(steps, statement.position, {}, &Progress::end);
    if (statement.position < first || found == steps.end()) {
      if (statement.error) throw Error(*statement.error);
      require(statement.position >= first);
      continue;
    }
    if (statement.error && statement.error->fault() == Fault::kTransient)
      throw error_in(*found->step, *statement.error);
    if (previous != &*found) ++found->failures;
    previous = &*found;
    if (!statement.may_queue_again || found->failures >= kMostQueuedTries) await_next_time(*found);
  }
  return previous != nullptr;
}

void StepPipeline::await_next_time(Progress& progress) {
  progress.is_awaited = true;
  backoffs_.try_emplace(progress.step->schema->table_id, 1, kMostAwaitedWrites).first->second.fail();
}

}  // namespace tailrace::sinks

#pragma once

#include "flows/flow_context.h"
#include "jobs/entry.h"

namespace tailrace::jobs {

[[nodiscard]] StepCounts uncounted(const flows::StepDefinition& step);

// Runs a flow for a task. The count is that of the rows which it has written, or else of its result.
[[nodiscard]] Outcome run_flow(const flows::Flow& flow, const EntryContext& task);

// A flow of steps one after another, which does the work of an entry.
class Chain {
 public:
  explicit Chain(const EntryContext& task)
      : task_(task), script_(std::make_shared<flows::Script>(task.job.script)) {}

  // By default a step has the entry's options.
  Chain& add(std::string_view kind) { return add(kind, task_.entry.options); }
  Chain& add(std::string_view kind, const config::Options& options);
  Chain& add(flows::Rows rows) { return add(flows::given_rows(std::move(rows)), {}); }

  Outcome run() { return run_flow(flow_, task_); }
  // Runs it, and returns the rows of the last step.
  flows::Rows collect();

 private:
  Chain& add(std::shared_ptr<const flows::StepKind> kind, const config::Options& options);

  const EntryContext& task_;
  std::shared_ptr<const flows::Script> script_;
  flows::Flow flow_;
};

}  // namespace tailrace::jobs

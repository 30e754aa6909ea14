#pragma once

#include <memory>

#include "capture/plan.h"
#include "sinks/hiding/target_hiding.h"
#include "transform/evaluator.h"
#include "transform/shared_references.h"

namespace tailrace::daemon {

// Tries the first rows of a source's tables against the columns of their targets in one sink, so that
// `check` can tell of values that do not fit. It writes nothing.
class UnfitSampler {
 public:
  explicit UnfitSampler(const sinks::Route& route) : route_(route) {}

  // A value that would stop the table is a problem with Fault::kRejected. The others are notes.
  [[nodiscard]] sinks::TargetHiding::Findings sample(sinks::Sink& sink, const capture::Plan& plan,
                                                     const sinks::TargetSpec& spec);

 private:
  void read_sample(const capture::Plan& plan, const std::function<void(std::string_view row)>& visit);

  const sinks::Route& route_;
  std::unique_ptr<db::Database> source_;  // Once a table needs it.
  transform::SharedReferences references_;
  std::unique_ptr<transform::Evaluator> last_;  // It keeps the rows of its lookups for the next table.
};

}  // namespace tailrace::daemon

#pragma once

#include <string>
#include <vector>

#include "base/json_builder.h"
#include "jobs/definition.h"
#include "jobs/history/run.h"

// A job's graph, for people and as JSON.
namespace tailrace::jobs {

[[nodiscard]] Graph graph_of(const Job& job);

[[nodiscard]] std::string format_graph(const Graph& graph);
// The same, and then its stages.
[[nodiscard]] std::string format_plan(const Graph& graph);
// For Graphviz.
[[nodiscard]] std::string draw_plan(const Job& job);

[[nodiscard]] Json graph_json(const Graph& graph);
[[nodiscard]] Json steps_json(const std::vector<StepCounts>& steps);
// `steps` are those of a job that stands for a flow.
[[nodiscard]] Json plan_as_json(const Graph& graph, const std::vector<StepCounts>& steps);

}  // namespace tailrace::jobs

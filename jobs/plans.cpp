#include "jobs/plans.h"

#include <fmt/core.h>

#include <array>

#include "jobs/entry.h"
#include "model/json.h"

namespace tailrace::jobs {
namespace {

struct HopStyle {
  std::string_view name;
  std::string_view look;
};

const HopStyle& style_of(When when) {
  static constexpr std::array kStyles = {HopStyle{"success", "color = darkgreen"},
                                         HopStyle{"failure", "color = red, style = dashed"},
                                         HopStyle{"always", "color = black, style = dotted"},
                                         HopStyle{"one_of", "color = darkgreen, style = dashed"}};
  return kStyles.at(static_cast<std::size_t>(when));
}

}  // namespace

Graph graph_of(const Job& job) {
  Graph graph;
  for (const Entry& entry : job.entries) {
    PlanEntry& planned =
        graph.emplace_back(PlanEntry{entry.name, std::string(entry.kind->name), entry.priority});
    for (const Hop& hop : entry.hops)
      planned.hops.push_back({job.entries[hop.from].name, std::string(style_of(hop.when).name)});
  }
  return graph;
}

std::string format_graph(const Graph& graph) {
  std::vector<std::vector<std::string>> rows = {{"priority", "entry", "kind", "after"}};
  for (const PlanEntry& entry : graph) {
    std::vector<std::string> hops;
    hops.reserve(entry.hops.size());
    for (const auto& [from, on] : entry.hops)
      hops.push_back(on == style_of(When::kSuccess).name ? from : fmt::format("{} ({})", from, on));
    rows.push_back({std::to_string(entry.priority), entry.name, entry.kind, hops.empty() ? "-" : join(hops)});
  }
  return format_table(rows);
}

std::string format_plan(const Graph& graph) {
  std::vector<std::vector<std::string>> stages(graph.back().priority);
  for (const PlanEntry& entry : graph) stages[entry.priority - 1].push_back(entry.name);
  std::string text = format_graph(graph) + "\n";
  for (std::size_t at = 0; at < stages.size(); ++at)
    text += fmt::format("stage {}: {}\n", at + 1, join(stages[at]));
  return text;
}

std::string draw_plan(const Job& job) {
  std::string graph = "digraph job {\n  rankdir = LR\n  node [shape = box, style = rounded]\n";
  std::string hops;
  for (const Entry& entry : job.entries) {
    graph += fmt::format(
        "  subgraph cluster_{0} {{ label = \"stage {0}\"; color = gray; \"{1}\" [label = \"{1}\\n({2})\"] "
        "}}\n",
        entry.priority, entry.name, entry.kind->name);
    for (const Hop& hop : entry.hops)
      hops += fmt::format("  \"{}\" -> \"{}\" [{}]\n", job.entries[hop.from].name, entry.name,
                          style_of(hop.when).look);
  }
  return graph + hops + "}\n";
}

Json graph_json(const Graph& graph) {
  std::vector<Json> entries;
  for (const PlanEntry& entry : graph) {
    std::vector<Json> hops;
    hops.reserve(entry.hops.size());
    for (const auto& [from, on] : entry.hops) hops.emplace_back(JsonObject{{"from", from}, {"on", on}});
    entries.emplace_back(JsonObject{{"entry", entry.name},
                                    {"kind", entry.kind},
                                    {"priority", entry.priority},
                                    {"hops", Json::array(hops)}});
  }
  return Json::array(entries, "\n ");
}

Json steps_json(const std::vector<StepCounts>& steps) {
  return Json::array_of(steps, [](const StepCounts& step) {
    const std::vector<std::string_view> links =
        step.from.empty() ? std::vector<std::string_view>() : split(step.from, ' ');
    return JsonObject{
        {"step", step.name}, {"kind", step.kind}, {"from", Json::array({links.begin(), links.end()})},
        {"in", step.in},     {"out", step.out},   {"errors", step.errors}};
  });
}

Json plan_as_json(const Graph& graph, const std::vector<StepCounts>& steps) {
  return JsonObject{{"entries", graph_json(graph)}, {"steps", steps_json(steps)}};
}

}  // namespace tailrace::jobs

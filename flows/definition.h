#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "flows/script.h"

// What a flow's file says, with its sub-flows in place of the steps that name them.
namespace tailrace::flows {

struct Rows;
struct StepKind;

// Where rows come from: STEP or STEP.OUTLET.
struct Link {
  std::string step;
  std::string outlet;

  static Link of(const std::string& text) {
    const std::size_t dot = text.find('.');
    return {text.substr(0, dot), dot == std::string::npos ? "" : text.substr(dot + 1)};
  }
  [[nodiscard]] std::string text() const { return outlet.empty() ? step : step + "." + outlet; }
  bool operator==(const Link&) const = default;
};

struct StepDefinition {
  std::string name;  // In a sub-flow, CALLER/NAME.
  std::shared_ptr<const StepKind> kind;
  std::vector<Link> from;
  bool distributes = false;
  config::Options options;
  const config::Node* node = nullptr;  // In the script. Null for one that the optimiser has added.
  std::shared_ptr<const Script> script;
};

// The options at the top of a flow's file, and those that every step has.
[[nodiscard]] config::OptionSpecs flow_options();
[[nodiscard]] config::OptionSpecs common_step_options();
[[nodiscard]] std::size_t default_memory_bytes();

struct Flow {
  std::filesystem::path file;
  std::size_t memory_bytes = default_memory_bytes();
  std::filesystem::path scratch_folder = std::filesystem::temp_directory_path();
  std::vector<StepDefinition> steps;
  std::string output;  // The name of its output step, if it has one.
};

// What a flow gets from the entry of a job that runs it.
struct JobEntryInput {
  const Script& script;
  std::function<Rows()> rows;  // For its input steps.
};

// Connects nowhere. Positional parameters are named 1, 2 and so on. The Error lists every problem.
[[nodiscard]] Flow load_flow(const std::filesystem::path& file, const config::Variables& parameters,
                             const JobEntryInput* entry = nullptr);

// Sorts the steps so that each follows those that it reads, and otherwise keeps their order. Throws if a link
// leads nowhere, or if there is a cycle.
void order_steps(std::vector<StepDefinition>& steps);

}  // namespace tailrace::flows

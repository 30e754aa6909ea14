#include "flows/definition.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "config/endpoint.h"
#include "flows/plug_in.h"
#include "flows/rows.h"
#include "transform/options.h"

namespace tailrace::flows {
namespace {

using config::Node;
using config::Options;

constexpr int kMostNestedFlows = 10;
constexpr std::size_t kMostSteps = 500;  // Each may take a thread.

// In such an option a variable is a value and no part of the code, so the step itself puts it in.
bool is_code(const StepKind& kind, std::string_view option) {
  const auto spec = std::ranges::find(kind.options, option, &config::OptionSpec::name);
  return spec != kind.options.end() && spec->is_code();
}

// The step in another flow that names this one, or else the job.
struct Caller {
  const StepDefinition* step = nullptr;
  int depth = 0;
  const JobEntryInput* job = nullptr;
};

// NOLINTBEGIN(misc-no-recursion): bounded by kMostNestedFlows.
class FlowReader {
 public:
  FlowReader(Flow& flow, Caller caller)
      : flow_(flow), caller_(caller), prefix_(caller.step == nullptr ? "" : caller.step->name + "/") {}

  void read(const std::filesystem::path& file, const config::Variables& given) {
    const bool is_of_job = caller_.step == nullptr && caller_.job != nullptr;
    *script_ = Script::read(file, given, is_of_job ? caller_.job->script.parameters : config::Variables(),
                            "steps", problems_);
    if (is_of_job) script_->inherit_connections(caller_.job->script);
    Node& root = script_->root;
    read_top_level();
    const auto list = std::ranges::find(root.children, "steps", &Node::key);
    if (list == root.children.end() || list->shape != Node::Shape::kList || list->children.empty()) {
      problems_.add(root, "there is no list of steps", "start each with [[steps]], and give it a kind");
    } else {
      for (Node& node : list->children) read_step(node);
    }
    problems_.throw_if_any();
    if (caller_.step != nullptr) check_interface();
  }

 private:
  void read_top_level() {
    const Node& root = script_->root;
    const Options options = config::read_options(root, flow_options(), {"steps", "parameters", "connections"},
                                                 "a flow", problems_);
    script_->hash_key = transform::read_hash_key(options, script_->folder);
    for (const std::string& library : options.names("plugins")) {
      try {
        load_plug_in(config::resolve_path(library, script_->folder), kinds_);
      } catch (const Error& error) {
        throw options.error("plugins", error);
      }
    }
    if (caller_.step != nullptr) {
      script_->inherit_connections(*caller_.step->script);
      return;
    }
    flow_.memory_bytes = static_cast<std::size_t>(options.number("memory"));
    if (flow_.memory_bytes < 100'000)
      problems_.add(options.error("memory", "memory is too small", R"(give at least "100kB")"));
    if (options.has("scratch_dir"))
      flow_.scratch_folder = config::resolve_path(options.text("scratch_dir"), script_->folder);
  }

  void read_step(Node& node) {
    if (flow_.steps.size() >= kMostSteps)
      throw Error(Fault::kConfig, fmt::format("{}: the flow has more than {} steps", node.place, kMostSteps),
                  "divide it into several flows");
    const auto named = std::ranges::find(node.children, "kind", &Node::key);
    if (named != node.children.end()) put_in_parameters(*named, script_->parameters, false, problems_);
    const StepKind* const kind = kind_among(kinds_, node, "step", problems_);
    if (kind == nullptr) return;
    for (Node& option : node.children) {
      if (option.key != "kind")
        put_in_parameters(option, script_->parameters, is_code(*kind, option.key), problems_);
    }
    StepDefinition step{.kind = std::make_shared<StepKind>(*kind), .node = &node, .script = script_};
    const config::OptionSpecs specs = concat(common_step_options(), kind->options);
    const std::string owner = fmt::format("a step of the kind {}", step.kind->name);
    step.options = config::read_options(node, specs, {}, owner, problems_);
    for (const config::OptionSpec& spec : specs) {
      if (spec.required && node.child(spec.name) == nullptr)
        problems_.add(node, fmt::format("{} needs {}", owner, spec.name), "docs/steps.md describes it");
    }
    step.name = name_of(step);
    step.distributes = step.options.text("fan_out") == "distribute";
    link(step);
    previous_ = step.name;
    if (step.kind->name == "flow") {
      read_sub_flow(step);
      return;
    }
    flow_.steps.push_back(step);
    if (step.kind->name != "output") return;
    if (++outputs_ > 1) problems_.add(node, "there are several output steps", "join them with a union");
    if (caller_.step == nullptr) {
      flow_.output = step.name;
      return;
    }
    step.from = {{step.name}};
    step.name = caller_.step->name;
    step.distributes = caller_.step->distributes;
    flow_.steps.push_back(step);
  }

  std::string name_of(const StepDefinition& step) {
    const std::string kind(step.kind->name);
    std::string name = step.options.text("name", kind);
    for (int number = 2; !step.options.has("name") && names_.contains(name); ++number)
      name = fmt::format("{}_{}", kind, number);
    config::check_plain_name(*step.node, name, problems_);
    if (!names_.insert(name).second)
      problems_.add(step.options.error("name", fmt::format(R"(there is already a step "{}")", name),
                                       "rename one of them"));
    return prefix_ + name;
  }

  void link(StepDefinition& step) {
    const Node* const from = step.node->child("from");
    if (from != nullptr) {
      step.options.set("from", from->placed());
      for (const Node& each : from->shape == Node::Shape::kList ? from->children : std::span(from, 1))
        step.from.push_back(Link::of(prefix_ + each.text));
    } else if (step.kind->ports.least_inputs == 1 && !previous_.empty()) {
      step.from.push_back({previous_});
    }
    const Ports& ports = step.kind->ports;
    if (step.from.size() < ports.least_inputs || step.from.size() > ports.most_inputs) {
      problems_.add(step.options.error(
          "from", fmt::format(R"(step "{}" has {} input(s))", step.name, step.from.size()),
          ports.most_inputs == 0
              ? "it makes its own rows, so remove from"
              : fmt::format(R"(name {} in from = ["..."])",
                            step.from.size() < ports.least_inputs ? ports.least_inputs : ports.most_inputs)));
    }
    if (step.kind->name != "input") return;
    if (caller_.job != nullptr) {
      step.from = {{step.name + ":given"}};
      flow_.steps.push_back(
          {.name = step.from[0].step, .kind = given_rows(caller_.job->rows()), .script = script_});
    } else if (caller_.step == nullptr) {
      problems_.add(*step.node, "an input step gets its rows from another flow, or from a job",
                    R"(run that one, with a step or an entry of the kind "flow")");
    } else if (++inputs_ <= caller_.step->from.size()) {
      step.from = {caller_.step->from[inputs_ - 1]};
    }
  }

  void read_sub_flow(const StepDefinition& step) {
    if (!step.options.has("file")) return;
    if (caller_.depth == kMostNestedFlows)
      throw step.options.error("file", fmt::format("flows are nested more than {} deep", kMostNestedFlows),
                               "a flow must not call itself");
    config::Variables given;
    for (const std::string& name : step.options.names("parameters"))
      given[name] = step.options.text("parameters." + name);
    FlowReader(flow_, {&step, caller_.depth + 1})
        .read(config::resolve_path(step.options.text("file"), script_->folder), given);
  }

  void check_interface() const {
    const StepDefinition& step = *caller_.step;
    if (inputs_ != step.from.size())
      throw step.options.error("from",
                               fmt::format(R"(step "{}" has {} input(s), and its flow declares {})",
                                           step.name, step.from.size(), inputs_),
                               R"(name one in from = ["..."] for each input step)");
  }

  Flow& flow_;
  Caller caller_;
  std::string prefix_;
  std::shared_ptr<Script> script_ = std::make_shared<Script>();
  std::vector<StepKind> kinds_ = step_kinds();
  config::Problems problems_;
  Names names_;
  std::string previous_;
  std::size_t inputs_ = 0;
  std::size_t outputs_ = 0;
};
// NOLINTEND(misc-no-recursion)

// Each of `left` waits for another of them, so going back must come round.
config::FileError cycle_among(const std::vector<StepDefinition>& left, const Names& placed) {
  std::vector<std::string> path;
  const StepDefinition* step = left.data();
  while (std::ranges::count(path, step->name) == 0) {
    path.insert(path.begin(), step->name);
    const Link& link =
        *std::ranges::find_if(step->from, [&](const Link& each) { return !placed.contains(each.step); });
    step = &*std::ranges::find(left, link.step, &StepDefinition::name);
  }
  path.erase(std::ranges::find(path, step->name) + 1, path.end());
  return step->options.error("from",
                             fmt::format("the steps form a cycle: {} -> {}", step->name, join(path, " -> ")),
                             "rows can only flow one way");
}

}  // namespace

config::OptionSpecs flow_options() {
  using enum config::OptionType;
  using enum config::OptionRole;
  return {{.name = "memory",
           .type = kSize,
           .default_value = "256MB",
           .help = "Is shared evenly by the steps that keep rows. Past its share, a step goes to disk."},
          {.name = "scratch_dir",
           .role = kPath,
           .default_help = "`TMPDIR`",
           .help = "Where steps keep rows on disk."},
          {.name = "plugins",
           .type = kNames,
           .role = kPath,
           .help = "Shared libraries with more kinds of step.",
           .see = "plug-ins.md"},
          transform::hash_key_option()};
}

config::OptionSpecs common_step_options() {
  using enum config::OptionType;
  return {{.name = "kind", .required = true, .help = "The kind of step."},
          {.name = "name",
           .default_help = "The kind, then `KIND_2` and so on",
           .help = "The name by which other steps refer to it."},
          {.name = "from",
           .type = kRaw,
           .default_help = "The step before, if it needs exactly one input",
           .help = "Its inputs, each as `STEP` or `STEP.OUTLET`."},
          {.name = "fan_out",
           .type = kChoice,
           .choices = {"copy", "distribute"},
           .default_value = "copy",
           .help = "With several readers, `\"copy\"` gives each of them every row, and `\"distribute\"` "
                   "deals the rows out in turn."}};
}

std::size_t default_memory_bytes() {
  Options defaults;
  defaults.add_defaults(flow_options());
  return static_cast<std::size_t>(defaults.number("memory"));
}

Flow load_flow(const std::filesystem::path& file, const config::Variables& parameters,
               const JobEntryInput* entry) {
  Flow flow{.file = file};
  FlowReader(flow, {.job = entry}).read(file, parameters);
  order_steps(flow.steps);
  return flow;
}

void order_steps(std::vector<StepDefinition>& steps) {
  std::vector<std::string> names;
  std::ranges::transform(steps, std::back_inserter(names), &StepDefinition::name);
  for (const StepDefinition& step : steps) {
    for (const Link& link : step.from) {
      if (std::ranges::count(names, link.step) == 0)
        throw step.options.error("from", fmt::format(R"(there is no step "{}" that gives rows)", link.step),
                                 config::suggest(link.step, names));
    }
  }
  std::vector<StepDefinition> left = std::exchange(steps, {});
  Names placed;
  while (!left.empty()) {
    const auto ready = std::ranges::find_if(left, [&](const StepDefinition& step) {
      return std::ranges::all_of(step.from, [&](const Link& link) { return placed.contains(link.step); });
    });
    if (ready == left.end()) throw cycle_among(left, placed);
    placed.insert(ready->name);
    steps.push_back(std::move(*ready));
    left.erase(ready);
  }
}

}  // namespace tailrace::flows

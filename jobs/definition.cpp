#include "jobs/definition.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "config/endpoint.h"
#include "jobs/entry.h"
#include "jobs/graph.h"
#include "jobs/reachability.h"
#include "jobs/variables.h"
#include "transform/options.h"

namespace tailrace::jobs {
namespace {

using config::Node;
using config::OptionSpec;
using enum config::OptionType;

constexpr std::size_t kMostEntries = 10'000;
constexpr std::size_t kMostWorkers = 1000;
constexpr int kMostNestedJobs = 10;

void set_limits(Job& job, const config::Options& top_level) {
  job.mode = mode_named(top_level.text("mode"));
  job.workers = static_cast<std::size_t>(top_level.number("workers"));
  job.timeout = top_level.duration("timeout");
  job.keep_runs = static_cast<std::size_t>(top_level.number("keep_runs"));
}

// The others are settled before the job starts.
bool waits_for_variables(const EntryKind& kind, const std::string& option) {
  const auto spec = std::ranges::find(kind.options, option, &OptionSpec::name);
  return spec != kind.options.end() && option != "connection" && option != "types" && option != "file" &&
         (spec->type == kText || spec->type == kNames || spec->type == kPairs || spec->type == kRaw);
}

class JobReader {
 public:
  JobReader(const std::filesystem::path& file, const config::Variables& given,
            const InheritedSettings& inherited)
      : job_{.file = file, .whole = inherited} {
    if (++job_.whole.depth > kMostNestedJobs)
      throw Error(Fault::kConfig,
                  fmt::format("{}: jobs are nested more than {} deep", file.string(), kMostNestedJobs),
                  "a job must not call itself");
    script() = flows::Script::read(file, given, inherited.script.parameters, "entries", problems_);
    script().inherit_connections(inherited.script);
  }

  Job read() {
    const config::Options top = read_top_level();
    Node& root = script().root;
    const auto list = std::ranges::find(root.children, "entries", &Node::key);
    if (list == root.children.end() || list->shape != Node::Shape::kList || list->children.empty()) {
      problems_.add(root, "there is no list of entries", "start each with [[entries]], and give it a kind");
    } else if (list->children.size() > kMostEntries) {
      problems_.add(*list, fmt::format("the job has more than {} entries", kMostEntries),
                    "use per_row, or divide it into several jobs");
    } else {
      for (Node& node : list->children) read_entry(node);
    }
    problems_.throw_if_any();
    root = {};  // Each task copies the script.
    const Places places = link_entries(job_.entries, problems_);
    check_reachable(job_.entries, problems_);
    if (top.has("result")) job_.result = find_entry(places, top, "result", top.text("result"), problems_);
    for (const auto& [name, place] : places) {
      if (!late_texts_.contains(name)) continue;
      for (const Node& text : late_texts_.at(name)) check_variables(job_, places, place, text, problems_);
    }
    problems_.throw_if_any();
    return std::move(job_);
  }

 private:
  flows::Script& script() { return job_.whole.script; }

  config::Options read_top_level() {
    const config::Options options = config::read_options(
        script().root, job_options(), {"entries", "parameters", "connections", "mail"}, "a job", problems_);
    set_limits(job_, options);
    if (job_.workers > kMostWorkers)
      problems_.add(
          options.error("workers", "there are too many workers", fmt::format("give up to {}", kMostWorkers)));
    job_.secret_names = options.names("secrets");
    std::ranges::copy(listed_secrets(job_.file), std::back_inserter(job_.secret_names));
    script().hash_key = transform::read_hash_key(options, script().folder);
    if (const Node* const mail = script().root.child("mail"))
      job_.whole.mail = read_mail_server(*mail, script().folder, problems_);
    add_secrets(job_);
    return options;
  }

  void read_entry(Node& node) {
    Entry entry{.kind = flows::kind_among(*job_.whole.kinds, node, "entry", problems_)};
    if (entry.kind == nullptr) return;
    std::vector<Node> late;
    for (Node& option : node.children) {
      const bool waits = waits_for_variables(*entry.kind, option.key);
      if (waits) late.push_back(option);
      flows::put_in_parameters(option, script().parameters, waits, problems_);
    }
    const config::OptionSpecs specs = concat(common_entry_options(), entry.kind->options);
    const std::string owner = fmt::format("an entry of the kind {}", entry.kind->name);
    entry.options = config::read_options(node, specs, {}, owner, problems_);
    if (const auto words = std::ranges::find(late, "command", &Node::key); words != late.end())
      read_words(*words, entry.options);
    for (const OptionSpec& spec : specs) {
      if (spec.required && node.child(spec.name) == nullptr)
        problems_.add(node, fmt::format("{} needs {}", owner, spec.name), "docs/jobs.md describes it");
    }
    if (entry.options.text("retries").starts_with('-'))
      problems_.add(entry.options.error("retries", "retries is below 0", "give how often to try again"));
    entry.name = name_of(entry, node);
    if (!entry.options.has("name")) entry.identity = digest(join(texts_of(entry), "\n"), 8);
    late_texts_[entry.name] = std::move(late);
    try {
      if (entry.kind->check) entry.kind->check(entry, job_.whole);
    } catch (const Error& error) {
      problems_.add(error);
    }
    job_.entries.push_back(std::move(entry));
  }

  // Unlike names, they may be empty, numbers, or there twice.
  void read_words(const Node& list, config::Options& options) {
    const auto is_word = [](const Node& each) { return each.shape < Node::Shape::kList; };
    if (list.shape != Node::Shape::kList || list.children.empty() ||
        !std::ranges::all_of(list.children, is_word))
      problems_.add(list, "command must be a list of words, as no shell reads it",
                    R"(write command = ["gzip", "--keep", "${file}"])");
    config::Setting words = list.placed();
    std::ranges::transform(list.children, std::back_inserter(words.names), &Node::text);
    options.set(list.key, std::move(words));
  }

  std::string name_of(const Entry& entry, const Node& node) {
    const std::string kind(entry.kind->name);
    std::string name = entry.options.text("name", kind);
    while (!entry.options.has("name") && late_texts_.contains(name))
      name = fmt::format("{}_{}", kind, ++unnamed_.try_emplace(kind, 1).first->second);
    config::check_plain_name(node, name, problems_);
    if (late_texts_.contains(name) || name == kRunPrefix)
      problems_.add(entry.options.error("name", fmt::format(R"(the name "{}" is taken)", name),
                                        "give this entry another"));
    return name;
  }

  Job job_;
  config::Problems problems_;
  std::map<std::string, std::vector<Node>> late_texts_;
  std::map<std::string, int> unnamed_;
};

}  // namespace

OptionSpec mode_option() {
  return {.name = "mode",
          .type = kChoice,
          .choices = {"queue", "stages", "serial"},
          .default_value = "queue",
          .help = "When an entry starts.",
          .see = "jobs.md#order"};
}

config::OptionSpecs job_options() {
  return {
      mode_option(),
      {.name = "workers", .type = kCount, .default_value = "4", .help = "How many entries may run at once."},
      {.name = "timeout",
       .type = kDuration,
       .default_value = "never",
       .help = "When this time is up, the entries that are running fail. Only entries with `after_failure` "
               "or `after_any` still start."},
      {.name = "keep_runs", .type = kCount, .default_value = "100", .help = "How many runs stay on record."},
      {.name = "secrets", .type = kNames, .help = "Variables that are secrets.", .see = "jobs.md#variables"},
      {.name = "result", .help = "The entry whose rows go to a calling job."},
      transform::hash_key_option()};
}

config::OptionSpecs common_entry_options() {
  return {
      {.name = "kind", .required = true, .help = "The kind of entry."},
      {.name = "name",
       .default_help = "The kind, then `KIND_2` and so on",
       .help = "The name by which other entries refer to it."},
      {.name = "after", .type = kNames, .help = "It runs if all of these have succeeded."},
      {.name = "after_one_of",
       .type = kNames,
       .help = "It runs once all of these are done, if at least one has succeeded. It gets rows only from "
               "those that have."},
      {.name = "after_failure",
       .type = kNames,
       .help = "It runs if one of these has `failed`, is `blocked` by a failure, or is a condition that was "
               "`false`."},
      {.name = "after_any", .type = kNames, .help = "It runs whatever became of these."},
      {.name = "rows_from", .help = "The entry whose rows it gets, if those of several reach it."},
      {.name = "per_row",
       .type = kFlag,
       .help = "It runs for one row after another, with the fields as variables, and stops at the first that "
               "fails. It gives no rows of its own."},
      {.name = "may_fail", .type = kFlag, .help = "Its failure does not fail the run."},
      {.name = "timeout",
       .type = kDuration,
       .default_value = "never",
       .help =
           "The limit for each attempt. A program's process group then gets SIGTERM, and 5 s later SIGKILL."},
      {.name = "retries",
       .type = kInteger,
       .default_value = "0",
       .help = "How many more times it is tried after a failure. It holds no worker while it waits."},
      {.name = "retry_after",
       .type = kDuration,
       .default_value = "10s",
       .help = "The wait before the first retry. Each later wait is twice as long, up to an hour."}};
}

Mode mode_named(std::string_view name) {
  if (name == "stages") return Mode::kStages;
  return name == "serial" ? Mode::kSerial : Mode::kQueue;
}

Job load_job(const std::filesystem::path& file, const config::Variables& given,
             const InheritedSettings& inherited) {
  return JobReader(file, given, inherited).read();
}

Job job_of_flow(const std::filesystem::path& file, const config::Variables& given,
                const InheritedSettings& inherited) {
  Job job{.file = file, .whole = inherited};
  config::Options top_level;
  top_level.add_defaults(job_options());
  set_limits(job, top_level);
  job.whole.script.parameters = given;
  add_secrets(job);
  Entry& entry = job.entries.emplace_back(
      Entry{"flow", &*std::ranges::find(*inherited.kinds, "flow", &EntryKind::name), config::Options(file)});
  entry.options.add_defaults(common_entry_options());
  entry.options.set("file", {.text = absolute(file)});
  config::Setting names;
  for (const auto& [name, value] : given) {
    if (!config::is_variable_name(name))
      throw Error(Fault::kConfig, fmt::format(R"("{}" cannot name a parameter)", name),
                  "use letters, digits, _, - and dots");
    names.names.push_back(name);
    entry.options.set("parameters." + name, {.text = "${" + name + "}"});
  }
  entry.options.set("parameters", std::move(names));
  return job;
}

}  // namespace tailrace::jobs

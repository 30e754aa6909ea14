// `tailrace init`.

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/init/draft.h"
#include "daemon/inspection.h"
#include "daemon/state_folder.h"
#include "db/engine.h"

namespace tailrace::cli {
namespace {

// That of the package has only comments.
void refuse_to_overwrite(const std::filesystem::path& file) {
  if (!std::filesystem::exists(file)) return;
  const std::string text = read_file(file, std::size_t{1} << 20U);
  if (std::ranges::all_of(split(text, '\n'),
                          [](std::string_view line) { return line.empty() || line.starts_with('#'); }))
    return;
  throw Error(Fault::kOperatorAction, file.string() + " is there already",
              "name another with -c FILE, or add --force to replace it");
}

std::map<std::string, std::string> read_sink_options(const std::vector<std::string>& settings) {
  std::map<std::string, std::string> options;
  for (const std::string& setting : settings) {
    const std::size_t sign = setting.find_first_not_of("abcdefghijklmnopqrstuvwxyz_");
    if (sign == 0 || sign == std::string::npos || setting[sign] != '=')
      throw Error(Fault::kConfig, "--sink-option takes NAME=VALUE", "as in --sink-option on_existing=adopt");
    options[setting.substr(0, sign)] = setting.substr(sign + 1);
  }
  return options;
}

SourceAdvice advise_on(const Draft& draft, const NewEndpoint& source, const std::string& pattern) {
  Draft trial = draft;
  const LoadAdvice load = [&](const SourceAdvice& advice) {
    trial.advice = {advice};
    return trial.load();
  };
  // An error in a url names its section already.
  static_cast<void>(load({.source = source.name, .pattern = "*", .capture = "compare"}));
  try {
    return advise(source.name, pattern, load);
  } catch (const Error& error) {
    throw Error(error.fault(), draft.without_places(error.what()), error.hint())
        .within(fmt::format("source \"{}\"", source.name));
  }
}

// The values for the sink's `target` that keep the tables apart, with the best first. An empty one is the
// default. A schema for each source takes a privilege that a prefix does not, and under a short prefix the
// table "b_c" of the source "a" would meet the table "c" of "a_b".
std::vector<std::string> target_patterns(const Draft& draft) {
  const config::Config config = draft.load();
  const db::Engine* const engine = db::find_engine(config.sinks.at(0).engine);
  if (engine == nullptr || draft.sink_options.contains("target")) return {""};
  const bool has_schemas = engine->spaces == db::Spaces::kSchemas;
  // A later schema may repeat a table's name.
  const bool spans_spaces = std::ranges::any_of(
      draft.advice, [](const SourceAdvice& each) { return each.pattern.find('.') != std::string::npos; });
  const std::string table = spans_spaces ? "{qualified}" : "{table}";
  if (draft.advice.size() == 1) {
    const bool keeps_schemas = has_schemas && config.sources.at(0).engine == engine->spec.name;
    return {spans_spaces && !keeps_schemas ? table : ""};
  }
  std::vector<std::string> patterns = {"{source}_" + table, "{source}__" + table};
  if (has_schemas) patterns.insert(patterns.begin(), "{source}." + table);
  return patterns;
}

// A row that a target cannot hold is no fault of the file, and may be mended before the run.
std::optional<Error> refusal_in(const daemon::Inspection& found) {
  std::optional<Error> gravest;
  for (const daemon::Inspection::Problem& problem : found.problems) {
    if (problem.error.fault() != Fault::kRejected) keep_graver(gravest, problem.error);
  }
  return gravest;
}

// Gives the draft the first target pattern under which `check` passes, and returns what it has found. If
// there is none, it returns the findings for the best pattern.
daemon::Inspection choose_targets(Draft& draft) {
  std::vector<daemon::Inspection> failures;
  for (const std::string& pattern : target_patterns(draft)) {
    if (!pattern.empty()) draft.sink_options["target"] = pattern;
    const config::Config config = draft.load();
    daemon::check_access(config.state_dir);
    daemon::Inspection found = daemon::inspect(config, {}, daemon::InspectFor::kCheck,
                                               std::bind_front(daemon::read_stream, std::cref(config)), {});
    const std::optional<Error> refusal = refusal_in(found);
    if (!refusal || refusal->fault() == Fault::kTransient) return found;
    failures.push_back(std::move(found));
  }
  return failures.at(0);
}

void print_strategies(const Draft& draft) {
  std::vector<std::vector<std::string>> rows = {{"source", "table", "capture"}};
  for (const SourceAdvice& advice : draft.advice) {
    for (const auto& [table, strategy] : advice.strategies)
      rows.push_back({advice.source, table.text(), strategy});
    for (const auto& [pattern, reason] : advice.skipped)
      rows.push_back({advice.source, pattern, "(left out)"});
  }
  if (rows.size() > 1) print_result(format_table(rows));
}

void print_offers(const Draft& draft, const SourceAdvice& advice) {
  const std::string place = fmt::format("source \"{}\"", advice.source);
  if (!advice.personal.empty()) {
    fmt::print(stderr, "{}: note: some columns look personal or secret; the file has masks to uncomment\n",
               place);
  }
  if (advice.set_up_sql.empty()) return;
  print_result(fmt::format(
      "\n-- For an administrator of the {}, to be run in its database. Tailrace then moves from scans to "
      "the\n"
      "-- log by itself. `tailrace check --sql -c {} --source {}` prints what is still missing.\n{}\n",
      place, draft.file.string(), advice.source, advice.set_up_sql));
}

}  // namespace

int init_command(const CommonOptions& common, const InitOptions& options) {
  const std::filesystem::path file = common.file.empty() ? "tailrace.toml" : common.file;
  if (!options.force) refuse_to_overwrite(file);
  Draft draft{.file = file,
              .endpoints = read_new_endpoints(options.sources, options.sink, file, options.asks_passwords),
              .sink_options = read_sink_options(options.sink_options)};
  for (const NewEndpoint& source : draft.endpoints.sources)
    draft.advice.push_back(advise_on(draft, source, options.tables));
  const daemon::Inspection found = choose_targets(draft);
  const std::optional<Error> refusal = refusal_in(found);
  if (!refusal) {
    draft.write();
    print_strategies(draft);
  }
  for (const std::string& message : daemon::summarize(found.findings))
    fmt::print(stderr, "{}\n", draft.without_places(message));
  if (refusal) {
    throw Error(
        refusal->fault(), file.string() + " was not written, because `tailrace run` would fail",
        "mend the above, giving an option of the sink as --sink-option NAME=VALUE, and use init again");
  }
  for (const SourceAdvice& advice : draft.advice) print_offers(draft, advice);
  fmt::print(stderr, "wrote {0}, with the reason for each choice; next comes `tailrace run -c {0}`\n",
             file.string());
  return 0;
}

}  // namespace tailrace::cli

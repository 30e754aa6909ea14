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
    if (setting.starts_with("url="))
      throw Error(Fault::kConfig, "the sink's url is no option", "give it as --sink URL");
    options[setting.substr(0, sign)] = setting.substr(sign + 1);
  }
  return options;
}

SourceAdvice advise_on(const Draft& draft, const NewEndpoint& source, const InitOptions& options) {
  Draft trial = draft;
  const LoadAdvice load = [&](const SourceAdvice& advice) {
    trial.advice = {advice};
    return trial.load();
  };
  // An error in a url names its section already.
  static_cast<void>(load({.source = source.name, .pattern = "*", .capture = "compare"}));
  try {
    return advise(source.name, options.tables, options.skipped, load);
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

std::optional<Error> refusal_in(const daemon::Inspection& found) {
  std::optional<Error> gravest;
  for (const daemon::Inspection::Problem& problem : found.problems) keep_graver(gravest, problem.error);
  return gravest;
}

bool is_about_a_row(const daemon::Inspection::Problem& problem) {
  return problem.error.fault() == Fault::kRejected;
}

// Such a target is most likely the one that is meant, so we must not start a second one beside it.
bool is_about_a_full_target(const daemon::Inspection::Problem& problem) {
  return std::string_view(problem.error.what()).find("already holds rows") != std::string_view::npos;
}

// The hints above it speak of a file's options, and there is no file yet.
std::string ways_out(const daemon::Inspection& found) {
  if (std::ranges::all_of(found.problems, is_about_a_row)) {
    return "mend those values, or use init again with --sink-option unfit_values=nearest to replace them, or "
           "with --sink-option on_error=quarantine to set their rows aside";
  }
  return "mend the above and use init again; --sink-option NAME=VALUE sets an option of the sink, and --skip "
         "NAME leaves a table out";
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
    // No other name helps a row to fit, or a server to answer.
    if (!refusal || refusal->fault() == Fault::kTransient ||
        std::ranges::all_of(found.problems, is_about_a_row))
      return found;
    if (std::ranges::any_of(found.problems, is_about_a_full_target)) return found;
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

void print_set_up_offer(const Draft& draft, const SourceAdvice& advice) {
  if (advice.set_up_sql.empty()) return;
  const std::string place = fmt::format("source \"{}\"", advice.source);
  print_result(fmt::format(
      "\n-- For an administrator of the {}, to be run in its database. Tailrace then moves from scans to "
      "the\n"
      "-- log by itself. `tailrace check --sql -c {} --source {}` prints what is still missing.\n{}\n",
      place, draft.file.string(), advice.source, advice.set_up_sql));
}

}  // namespace

int init_command(const CommonOptions& common, const InitOptions& options) {
  const std::filesystem::path file = common.file.empty() ? "tailrace.toml" : common.file;
  if (std::filesystem::is_directory(file))
    throw Error(Fault::kConfig, file.string() + " is a folder", "name the file to write with -c FILE");
  if (!options.force) refuse_to_overwrite(file);
  Draft draft{.file = file,
              .endpoints = read_new_endpoints(options.sources, options.sink, file, options.asks_passwords),
              .sink_options = read_sink_options(options.sink_options)};
  for (const NewEndpoint& source : draft.endpoints.sources)
    draft.advice.push_back(advise_on(draft, source, options));
  const daemon::Inspection found = choose_targets(draft);
  const std::optional<Error> refusal = refusal_in(found);
  if (!refusal) {
    draft.write();
    print_strategies(draft);
  }
  for (const std::string& message : daemon::summarize(found.findings))
    fmt::print(stderr, "{}\n", draft.without_places(message));
  if (refusal) {
    throw Error(refusal->fault(), file.string() + " was not written, because `tailrace run` would fail",
                ways_out(found));
  }
  for (const SourceAdvice& advice : draft.advice) print_set_up_offer(draft, advice);
  if (std::ranges::any_of(draft.advice, [](const SourceAdvice& each) { return !each.personal.empty(); }))
    fmt::print(stderr, "note: some columns look personal or secret; the file has masks to uncomment\n");
  fmt::print(stderr, "wrote {0}, with the reason for each choice; next comes `tailrace run -c {0}`\n",
             file.string());
  return 0;
}

}  // namespace tailrace::cli

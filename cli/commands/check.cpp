// `tailrace check`.

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "capture/setup/scripts.h"
#include "cli/commands.h"
#include "daemon/inspection.h"
#include "daemon/listen_address.h"
#include "jobs/settings.h"

namespace tailrace::cli {
namespace {

int print_set_up(const config::Config& config, const config::Endpoint& source) {
  const std::string place = fmt::format("source \"{}\"", source.name);
  try {
    const std::unique_ptr<db::Database> database = db::connect(source, db::Purpose::kSource, {});
    const capture::SourceContext context{config, source, *database, {}};
    const capture::SetUp set_up = capture::set_up_sql(context);
    print_result(fmt::format("-- For an administrator of the {}, to be run in its database\n{}", place,
                             set_up.sql.empty() ? "-- Nothing is missing.\n" : set_up.sql));
    if (context.creates_objects())
      fmt::print(stderr,
                 "{}: note: Tailrace makes its own objects there, unless it has create_objects = false\n",
                 place);
    for (const Error& error : set_up.left_out) fmt::print(stderr, "{}\n", error.within(place).describe());
    if (set_up.left_out.empty()) return 0;
    fmt::print(
        stderr,
        "the SQL leaves those tables out; mend them or run it, and then use `tailrace check --sql` again\n");
    return 1;
  } catch (const Error& error) {
    throw error.within(place);
  }
}

void print_findings(const std::vector<daemon::Finding>& findings, bool is_verbose) {
  std::vector<std::string> messages;
  if (is_verbose) {
    std::ranges::transform(findings, std::back_inserter(messages), &daemon::Finding::describe);
  } else {
    messages = daemon::summarize(findings);
  }
  std::set<std::string> said;
  for (const std::string& message : messages) {
    if (said.insert(message).second) fmt::print(stderr, "{}\n", message);
  }
}

}  // namespace

int check_command(const CommonOptions& common, Selection selection, CheckFor what, bool is_verbose) {
  const config::Config config = daemon::load_config(
      common.file, what == CheckFor::kSql ? config::Secrets::kOfSources : config::Secrets::kRead);
  selection.check_names(config);
  if (what == CheckFor::kSql) {
    selection.require_one_source(config);
    return print_set_up(config,
                        *std::ranges::find(config.sources, selection.source, &config::Endpoint::name));
  }
  daemon::check_access(config.state_dir);
  static_cast<void>(daemon::console_address(config, true));
  std::vector<Error> of_jobs = check_jobs(config);
  const daemon::Inspection found =
      daemon::inspect(config, selection, daemon::InspectFor::kCheck,
                      std::bind_front(daemon::read_stream, std::cref(config)), {});
  if (found.problems.empty()) selection.check_tables(found.known);
  for (const jobs::ScheduledJob& job : jobs::read_settings(config, false).jobs) {
    const Selection watched{.tables = job.options.names("on_change")};
    const bool knows_all = found.problems.empty() && selection.source.empty() && selection.tables.empty();
    if (const std::optional<Error> error =
            knows_all ? daemon::failure_of([&] { watched.check_tables(found.known); }) : std::nullopt)
      of_jobs.push_back(error->within(job.options.place("on_change")));
  }
  const auto& rows = what == CheckFor::kTypes ? found.types : found.tables;
  if (rows.size() > 1) print_result(format_table(rows));
  print_findings(found.findings, is_verbose);
  int status = print_errors(of_jobs);
  for (const daemon::Inspection::Problem& problem : found.problems)
    status = std::max(status, daemon::exit_status(problem.error.fault()));
  if (status == 0) fmt::print(stderr, "no problems found\n");
  return status;
}

}  // namespace tailrace::cli

// `tailrace check`.

#include <fmt/core.h>

#include <algorithm>

#include "capture/setup/scripts.h"
#include "daemon/commands.h"
#include "daemon/commands/source_rows.h"
#include "daemon/console/settings.h"
#include "daemon/inspection.h"
#include "jobs/settings.h"

namespace tailrace::daemon {
namespace {

int print_set_up(const config::Config& config, const config::Endpoint& source) {
  const std::string place = fmt::format("source \"{}\"", source.name);
  try {
    const std::unique_ptr<db::Database> database = db::connect(source, db::Purpose::kSource, {});
    const capture::SourceContext site{config, source, *database, {}};
    const capture::SetUp set_up = capture::set_up_sql(site);
    print_result(fmt::format("-- For an administrator of the {}, to be run in its database\n{}", place,
                             set_up.sql.empty() ? "-- Nothing is missing.\n" : set_up.sql));
    if (site.creates_objects())
      fmt::print(stderr, "{}: note: to use these objects, give it create_objects = false\n", place);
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

}  // namespace

int check_command(const std::string& file, Request request, CheckFor what) {
  const config::Config config =
      load_config(file, what == CheckFor::kSql ? config::Secrets::kOfSources : config::Secrets::kRead);
  request.check_names(config, what == CheckFor::kSql);
  if (what == CheckFor::kSql)
    return print_set_up(config, *std::ranges::find(config.sources, request.source, &config::Endpoint::name));
  request.verb = "check";
  check_access(config.state_dir);
  static_cast<void>(console_place(config, true));
  std::vector<Error> of_jobs = check_jobs(config);
  const Inspection found = inspect(config, request, std::bind_front(read_stream, std::cref(config)), {});
  if (found.problems.empty()) request.check_table(found.known);
  for (const jobs::ScheduledJob& job : jobs::read_settings(config, false).jobs) {
    const Request watched{.table = join(job.options.names("on_change"), std::string_view("\0", 1))};
    const bool knows_all = found.problems.empty() && request.source.empty() && request.table.empty();
    if (const std::optional<Error> error =
            knows_all ? failure_of([&] { watched.check_table(found.known); }) : std::nullopt)
      of_jobs.push_back(error->within(job.options.place("on_change")));
  }
  const auto& rows = what == CheckFor::kTypes ? found.types : found.tables;
  if (rows.size() > 1) print_result(format_table(rows));
  for (const std::string& message : found.messages) fmt::print(stderr, "{}\n", message);
  int status = print_errors(of_jobs);
  for (const Inspection::Problem& problem : found.problems)
    status = std::max(status, exit_status(problem.error.fault()));
  if (status == 0) fmt::print(stderr, "no problems found\n");
  return status;
}

}  // namespace tailrace::daemon

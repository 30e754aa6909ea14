// flow, sql, query and job.

#include <fmt/core.h>

#include <algorithm>

#include "jobs/chain.h"
#include "jobs/engine.h"

namespace tailrace::jobs {
namespace {

void check_file(const Entry& entry, const InheritedSettings& job) {
  const std::filesystem::path file = config::resolve_path(entry.options.text("file"), job.script.folder);
  if (entry.options.has("file") && !is_regular_file(file))
    throw entry.options.error("file", "there is no file " + file.string(),
                              "a relative path starts at the job's folder");
  if (entry.options.has("file")) static_cast<void>(config::parse_document(config::read_document(file), file));
}

void check_connection(const Entry& entry, const InheritedSettings& job) {
  static_cast<void>(job.script.connection(entry.options));
}

Outcome call_flow(const EntryContext& task) {
  const flows::JobEntryInput entry{task.job.script, task.rows};
  return run_flow(
      flows::load_flow(task.path_of(task.entry.options.text("file")), task.pairs("parameters"), &entry),
      task);
}

Outcome call_job(const EntryContext& task) {
  const Job job = load_job(task.path_of(task.entry.options.text("file")), task.pairs("parameters"), task.job);
  return run_job(job, task.journal, {task.path + "/", task.rows}, task.stop);
}

Outcome ask_query(const EntryContext& task) {
  flows::Rows rows = Chain(task).add("query").collect();
  return {.count = rows.count, .rows = std::move(rows)};
}

}  // namespace

EntryKinds data_entries() {
  using enum config::OptionType;
  using enum config::OptionRole;
  const config::OptionSpec file{.name = "file", .required = true, .role = kPath, .help = "The file to run."};
  const config::OptionSpec parameters{
      .name = "parameters", .type = kPairs, .help = "Values for its parameters."};
  return {{.name = "flow",
           .options = {file, parameters},
           .run = call_flow,
           .check = check_file,
           .help = "Runs a flow, whose `input` steps get the rows that have come. Its rows are those of the "
                   "`output` step, and its count is the rows written."},
          {.name = "job",
           .options = {file, parameters},
           .run = call_job,
           .check = check_file,
           .help = "Runs a job within this run, with workers of its own, up to 10 deep. Its rows are those "
                   "of that job's `result`, and its count is the entries that succeeded."},
          {.name = "sql",
           .options = {flows::connection_option(),
                       {.name = "sql", .required = true, .role = kSql, .help = "The statements."}},
           .run = [](const EntryContext& task) { return Chain(task).add("sql").run(); },
           .check = check_connection,
           .help = "Runs statements in one transaction. It gives no rows, and its count is the rows changed, "
                   "as the server counts them."},
          {.name = "query",
           .options = {flows::connection_option(),
                       {.name = "sql", .required = true, .role = kSql, .help = "The SELECT."},
                       flows::types_option()},
           .run = ask_query,
           .check = check_connection,
           .help = "Runs a SELECT. Its rows are the result."}};
}

}  // namespace tailrace::jobs

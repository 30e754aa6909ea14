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
  using flows::needed;
  return {{"flow", {needed("file"), {"parameters", kPairs}}, call_flow, check_file},
          {"job", {needed("file"), {"parameters", kPairs}}, call_job, check_file},
          {"sql",
           {{"connection"}, needed("sql")},
           [](const EntryContext& task) { return Chain(task).add("sql").run(); },
           check_connection},
          {"query", {{"connection"}, needed("sql"), {"types", kPairs}}, ask_query, check_connection}};
}

}  // namespace tailrace::jobs

// The entries of a job that work on the captured tables.

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "daemon/commands.h"
#include "daemon/jobs/job_environment.h"
#include "daemon/quality/survey.h"

namespace tailrace::daemon {
namespace {

using jobs::EntryContext;
using jobs::Outcome;

// Those that count unless the entry names its own come first.
constexpr std::ptrdiff_t kUsualProblems = 6;
constexpr std::array<std::string_view, 13> kProblems = {
    "null_key", "duplicate", "entity_twice",  "broken_reference", "broken_rule",   "contradiction", "no_key",
    "nulls",    "near_miss", "name_conflict", "missing_column",   "type_conflict", "key_conflict"};

Value count_value(std::uint64_t count) { return Value::integer(static_cast<std::int64_t>(count)); }

Request request_of(const EntryContext& task, const JobSite& site) {
  const std::vector<std::string> tables = task.texts("tables");
  if (task.entry.options.has("tables") && (tables.empty() || std::ranges::count(tables, "") > 0))
    throw task.entry.options.error("tables", "tables names no table",
                                   "name some, or remove the option to mean all");
  Request request{.verb = std::string(task.entry.kind->name),
                  .source = task.text("source"),
                  .sink = task.text("sink"),
                  .table = join(tables, std::string_view("\0", 1)),
                  .repair = task.entry.options.flag("repair")};
  request.check_names(site.config, false);
  return request;
}

// Whoever has the state folder does the work: the daemon, another job, or this one.
Reply have_done(const Request& request, const JobSite& site, const std::stop_token& stop) {
  const Output ignore = [](std::string_view) {};
  const std::filesystem::path& folder = site.config.state_dir;
  for (;; pause_for(Duration(100), stop)) {
    try {
      if (const std::optional<std::string> answer = ask_daemon(folder, request.encode(), ignore, stop))
        return Reply::decode(*answer);
    } catch (const HungUp&) {
      continue;
    }
    const Descriptor lock = try_state_folder(folder);
    if (!lock.is_open()) continue;
    Service service(site.whole(), stream::Access::kWrite, stop);
    const ControlServer control(folder, answering(service));
    return carry_out(service, request, ignore);
  }
}

Outcome sync_or_verify(const JobSite* site, const EntryContext& task) {
  const Request request = request_of(task, *site);
  const Reply reply = have_done(request, *site, task.stop);
  const bool has_sinks = request.verb == "verify";
  flows::Rows rows{{{"source", flows::kTextType}, {"table", flows::kTextType}}};
  if (has_sinks) rows.fields.push_back({"sink", flows::kTextType});
  for (const Label label : kLabels)
    rows.fields.push_back({std::string(label_name(label)), flows::kCountType});
  Outcome outcome;
  for (const auto& [table, sink] : reply.tables) {
    std::vector<Value> row = {Value::text(table.source), Value::text(table.table)};
    if (has_sinks) row.push_back(Value::text(sink));
    for (const Label label : kLabels) {
      row.push_back(count_value(table.counts[label]));
      if (label != Label::kIdentical) outcome.count += table.counts[label];
    }
    rows.add(row);
  }
  outcome.rows = std::move(rows);
  if (reply.status != 0)
    outcome.failure = Error(Fault::kOperatorAction, std::string(trimmed(reply.logged + reply.messages)));
  return outcome;
}

Outcome check_quality(const JobSite* site, const EntryContext& task) {
  quality::Survey survey;
  const std::vector<Error> errors = each_source_table(
      site->whole(), request_of(task, *site), true, [&](const SourceTable& table) { survey.add(table); },
      task.stop);
  if (!errors.empty()) throw Error(errors[0]);
  std::vector<std::string> wanted = task.entry.options.names("problems");
  if (wanted.empty()) wanted.assign(kProblems.begin(), kProblems.begin() + kUsualProblems);
  flows::Rows rows;
  for (const char* name : {"source", "table", "problem", "subject", "examples"})
    rows.fields.push_back({name, flows::kTextType});
  rows.fields.push_back({"count", flows::kCountType});
  Outcome outcome;
  std::vector<std::string> found;
  for (const auto& [subject, tally] : survey.finish()) {
    if (std::ranges::count(wanted, subject.kind) == 0) continue;
    const std::string examples = join(tally.examples, "; ");
    rows.add(std::vector{Value::text(subject.source), Value::text(subject.table), Value::text(subject.kind),
                         Value::text(subject.name), Value::text(examples), count_value(tally.count)});
    outcome.count += tally.count;
    found.push_back(fmt::format("{} {} in {} ({})", tally.count, subject.kind, subject.table, subject.name));
  }
  outcome.rows = std::move(rows);
  if (static_cast<std::int64_t>(outcome.count) >
      parse_number<std::int64_t>(task.entry.options.text("allow")).value_or(0))
    outcome.failure = Error(Fault::kOperatorAction, "the tables have problems: " + join(found),
                            "`tailrace quality` shows examples");
  return outcome;
}

void check_entry(const JobSite* site, const jobs::Entry& entry, const jobs::InheritedSettings& /*job*/) {
  if (site == nullptr)
    throw entry.options.error("kind",
                              fmt::format("an entry of the kind {} needs a configuration", entry.kind->name),
                              "name it with -c FILE, or put tailrace.toml beside the job");
  for (const std::string& problem : entry.options.names("problems")) {
    if (std::ranges::count(kProblems, problem) == 0)
      throw entry.options.error("problems", fmt::format(R"(there is no problem "{}")", problem),
                                config::suggest(problem, {kProblems.begin(), kProblems.end()}));
  }
}

}  // namespace

jobs::EntryKinds table_entries(const JobSite* site) {
  using enum config::OptionType;
  const auto check = std::bind_front(check_entry, site);
  return {{"sync", {{"source"}, {"tables", kNames}}, std::bind_front(sync_or_verify, site), check},
          {"verify",
           {{"source"}, {"tables", kNames}, {"sink"}, {"repair", kFlag}},
           std::bind_front(sync_or_verify, site),
           check},
          {"quality",
           {{"source"}, {"tables", kNames}, {"problems", kNames}, {"allow", kInteger}},
           std::bind_front(check_quality, site),
           check}};
}

}  // namespace tailrace::daemon

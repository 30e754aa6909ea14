// The entries of a job that work on the captured tables.

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "api/dispatch.h"
#include "cli/jobs/job_environment.h"
#include "quality/survey.h"

namespace tailrace::cli {
namespace {

using daemon::Selection;
using jobs::EntryContext;
using jobs::Outcome;

// Those that count unless the entry names its own come first.
constexpr std::ptrdiff_t kUsualProblems = 6;
constexpr std::array<std::string_view, 13> kProblems = {
    "null_key", "duplicate", "entity_twice",  "broken_reference", "broken_rule",   "contradiction", "no_key",
    "nulls",    "near_miss", "name_conflict", "missing_column",   "type_conflict", "key_conflict"};

Value count_value(std::uint64_t count) { return Value::integer(static_cast<std::int64_t>(count)); }

Selection selection_in(const EntryContext& context, const JobConfig& job_config) {
  const std::vector<std::string> tables = context.texts("tables");
  if (context.entry.options.has("tables") && (tables.empty() || std::ranges::count(tables, "") > 0))
    throw context.entry.options.error("tables", "tables names no table",
                                      "name some, or remove the option to mean all");
  Selection selection{.source = context.text("source"), .sink = context.text("sink"), .tables = tables};
  selection.check_names(job_config.config);
  return selection;
}

// Whoever has the state folder does the work: the daemon, another job, or this one.
template <typename T>
api::ReplyTo<T> have_done(const T& request, const JobConfig& job_config, const std::stop_token& stop) {
  const api::Output ignore = [](std::string_view) {};
  const std::filesystem::path& folder = job_config.config.state_dir;
  for (;; pause_for(Duration(100), stop)) {
    try {
      if (std::optional<api::ReplyTo<T>> reply = api::ask(folder, request, ignore, stop))
        return std::move(*reply);
    } catch (const api::HungUp&) {
      continue;
    }
    const Descriptor lock = daemon::try_state_folder(folder);
    if (!lock.is_open()) continue;
    daemon::Service service(job_config.whole(), stream::Access::kWrite, stop);
    const api::ControlServer control(folder, api::answering(service));
    return decode_record<api::ReplyTo<T>>(api::dispatch(service, {request}, ignore));
  }
}

// Its rows have these text fields and then a count for each label.
Outcome counting_outcome(const api::Reply& reply, const std::vector<std::string>& names,
                         const std::vector<std::pair<std::vector<Value>, LabelCounts>>& tables) {
  flows::Rows rows;
  for (const std::string& name : names) rows.fields.push_back({name, flows::kTextType});
  for (const Label label : kLabels)
    rows.fields.push_back({std::string(label_name(label)), flows::kCountType});
  Outcome outcome;
  for (const auto& [texts, counts] : tables) {
    std::vector<Value> row = texts;
    for (const Label label : kLabels) {
      row.push_back(count_value(counts[label]));
      if (label != Label::kIdentical) outcome.count += counts[label];
    }
    rows.add(row);
  }
  outcome.rows = std::move(rows);
  if (reply.status != 0)
    outcome.failure = Error(Fault::kOperatorAction, std::string(trimmed(reply.logged + reply.messages)));
  return outcome;
}

Outcome sync_tables(const JobConfig* job_config, const EntryContext& context) {
  const api::SyncReply reply =
      have_done(api::SyncRequest{selection_in(context, *job_config)}, *job_config, context.stop);
  std::vector<std::pair<std::vector<Value>, LabelCounts>> tables;
  tables.reserve(reply.tables.size());
  for (const daemon::TableCounts& each : reply.tables)
    tables.emplace_back(std::vector{Value::text(each.source), Value::text(each.table)}, each.counts);
  return counting_outcome(reply, {"source", "table"}, tables);
}

Outcome verify_tables(const JobConfig* job_config, const EntryContext& context) {
  const api::VerifyRequest request{selection_in(context, *job_config), context.entry.options.flag("repair")};
  const api::VerifyReply reply = have_done(request, *job_config, context.stop);
  std::vector<std::pair<std::vector<Value>, LabelCounts>> tables;
  tables.reserve(reply.tables.size());
  for (const verify::ComparedTable& each : reply.tables)
    tables.emplace_back(
        std::vector{Value::text(each.totals.source), Value::text(each.totals.table), Value::text(each.sink)},
        each.totals.counts);
  return counting_outcome(reply, {"source", "table", "sink"}, tables);
}

Outcome check_quality(const JobConfig* job_config, const EntryContext& context) {
  quality::Survey survey;
  const std::vector<Error> errors = quality::each_source_table(
      job_config->whole(), selection_in(context, *job_config), true,
      [&](const quality::SourceTable& table) { survey.add(table); }, context.stop);
  if (!errors.empty()) throw Error(errors[0]);
  std::vector<std::string> wanted = context.entry.options.names("problems");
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
      parse_number<std::int64_t>(context.entry.options.text("allow")).value_or(0))
    outcome.failure = Error(Fault::kOperatorAction, "the tables have problems: " + join(found),
                            "`tailrace quality` shows examples");
  return outcome;
}

void check_entry(const JobConfig* job_config, const jobs::Entry& entry,
                 const jobs::InheritedSettings& /*job*/) {
  if (job_config == nullptr)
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

jobs::EntryKinds table_entries(const JobConfig* job_config) {
  using enum config::OptionType;
  const auto check = std::bind_front(check_entry, job_config);
  const config::OptionSpecs selection = {{.name = "tables",
                                          .type = kNames,
                                          .role = config::OptionRole::kTableName,
                                          .default_help = "All",
                                          .help = "The tables to work on."},
                                         {.name = "source",
                                          .role = config::OptionRole::kConnection,
                                          .default_help = "All",
                                          .help = "The source to work on."}};
  return {
      {.name = "sync",
       .options = selection,
       .run = std::bind_front(sync_tables, job_config),
       .check = check,
       .help = "Loads what was committed before it began, as far as the strategy sees it: a delete under "
               "`timestamp` waits for the sweep. Its rows have `source`, `table` and the four labels, and "
               "its count is the changes meanwhile."},
      {.name = "verify",
       .options = concat(selection, {{.name = "sink",
                                      .role = config::OptionRole::kConnection,
                                      .default_help = "All",
                                      .help = "The sink to compare with."},
                                     {.name = "repair",
                                      .type = kFlag,
                                      .help = "Repairs the differences.",
                                      .see = "targets.md#verify"}}),
       .run = std::bind_front(verify_tables, job_config),
       .check = check,
       .help = "Fails if a target differs from its source. Its rows have `source`, `table`, `sink` and the "
               "four labels, and its count is the differences."},
      {.name = "quality",
       .options = concat(selection, {{.name = "problems",
                                      .type = kNames,
                                      .default_help = "`null_key`, `duplicate`, `entity_twice`, "
                                                      "`broken_reference`, `broken_rule` and `contradiction`",
                                      .help = "The kinds of problem that count.",
                                      .see = "quality.md"},
                                     {.name = "allow",
                                      .type = kInteger,
                                      .default_value = "0",
                                      .help = "How many problems may be found without a failure."}}),
       .run = std::bind_front(check_quality, job_config),
       .check = check,
       .help = "Fails if the tables have too many problems. Its rows have `source`, `table`, `problem`, "
               "`subject`, `examples` and `count`, and its count is their sum."}};
}

}  // namespace tailrace::cli

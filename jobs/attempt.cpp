#include "jobs/attempt.h"

#include <fmt/core.h>

#include <algorithm>

#include "jobs/variables.h"

namespace tailrace::jobs {
namespace {

// Fit to be stored and printed.
std::string as_message(std::string text, const std::vector<std::string>& secrets) {
  constexpr std::size_t kLongest = 4000;
  text = without_secrets(text, secrets).substr(0, kLongest);
  const bool is_text = is_utf8(text);
  std::ranges::replace_if(
      text,
      [&](unsigned char each) {
        return (std::iscntrl(each) != 0 && each != '\n') || (each >= 0x80 && !is_text);
      },
      '?');
  return text;
}

}  // namespace

EntryRun Attempt::run() {
  const EntryRun before = journal.find(path()).value_or(EntryRun());
  EntryRun record{.started = wall_clock(),
                  .attempts = before.attempts + 1,
                  .count = before.rows_done > 0 ? before.count : 0,
                  .rows_done = before.rows_done,
                  .identity = entry.identity};
  if (before.rows_done > 0) record.set = before.set;
  journal.note(path(), record);
  try {
    entry.options.flag("per_row") ? run_per_row(record) : run_whole(record);
    if (record.state == State::kRunning) record.state = State::kSucceeded;
  } catch (const Interrupted&) {
    record.state = is_overdue ? State::kFailed : State::kInterrupted;
    if (is_overdue)
      record.error = is_job_overdue
                         ? "the job's time was up"
                         : "it has not ended within its timeout of " + entry.options.text("timeout");
  } catch (const std::exception& failure) {
    const auto* const error = dynamic_cast<const Error*>(&failure);
    record.state = State::kFailed;
    record.error = as_message(error == nullptr ? failure.what() : error->describe(), job.whole.secrets);
  }
  record.ended = wall_clock();
  journal.note(path(), record);
  journal.sync();
  return record;
}

// Facts are looked up only where they are named, so that an entry costs the same in a job of any size.
EntryContext Attempt::make_task() const {
  EntryContext task{entry, job.whole, rows, stop.get_token(), journal, path()};
  config::Variables& variables = task.job.script.parameters;
  for (const auto& [name, value] : set) variables[name] = value;
  for (const std::string& text : texts_of(entry)) {
    for (const config::Reference& each : config::variables_in(text)) {
      if (const std::optional<std::string> fact = fact_named(each.name, journal, prefix))
        variables[each.name] = *fact;
    }
  }
  return task;
}

void Attempt::run_whole(EntryRun& record) const {
  const EntryContext task = make_task();
  const Outcome outcome = entry.kind->run(task);
  if (outcome.rows) {
    journal.save_rows(path(), *outcome.rows);
    record.rows = outcome.rows->count;
  }
  take(outcome, task, record);
}

void Attempt::run_per_row(EntryRun& record) const {
  const flows::Rows all = rows();
  const EntryContext whole = make_task();
  std::uint64_t number = 0;
  all.each([&](flows::Row row) {
    if (++number <= record.rows_done || record.state == State::kFalse) return;
    check_stop(whole.stop);
    EntryContext task = whole;
    task.path += fmt::format("/{}", number);
    task.rows = [&] {
      flows::Rows one{all.fields};
      one.add(row);
      return one;
    };
    for (std::size_t at = 0; at < row.size(); ++at) {
      const std::string& value = task.job.script.parameters[all.fields[at].name] = as_variable(row[at]);
      if (!value.empty() && is_secret(job, all.fields[at].name)) task.job.secrets.push_back(value);
    }
    try {
      take(entry.kind->run(task), task, record);
    } catch (const Error& error) {
      throw Error(error.fault(),
                  fmt::format("row {}: {}", number, without_secrets(error.describe(), task.job.secrets)));
    }
    if (record.state == State::kFalse) return;
    record.rows_done = number;
    journal.note(path(), record);
    journal.sync();
  });
}

void Attempt::take(const Outcome& outcome, const EntryContext& task, EntryRun& record) const {
  for (const auto& [name, value] : outcome.set) {
    if (is_secret(job, name) || without_secrets(value, task.job.secrets) != value)
      throw Error(Fault::kConfig, fmt::format("the variable {} would put a secret into the history", name),
                  "its name is a secret's, or its value contains one; name the secret itself in the entry "
                  "that needs it");
    record.set[name] = value;
  }
  if (!outcome.failure || !entry.options.flag("per_row")) record.count += outcome.count;
  if (outcome.failure) throw Error(*outcome.failure);
  if (outcome.is_false) record.state = State::kFalse;
}

}  // namespace tailrace::jobs

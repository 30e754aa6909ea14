// wait_for_file, program and mail.

#include <fmt/core.h>

#include <algorithm>

#include "flows/files/finder.h"
#include "jobs/chain.h"
#include "jobs/process.h"
#include "jobs/reports.h"
#include "jobs/variables.h"

namespace tailrace::jobs {
namespace {

namespace fs = std::filesystem;

using Sightings = std::map<fs::path, std::pair<std::uintmax_t, fs::file_time_type>>;

// Only a * that is written in the job is a wildcard.
std::vector<fs::path> files_named(const EntryContext& task, const std::string& option,
                                  const std::string& written) {
  const std::string text = task.with_variables(option, written);
  const fs::path path = task.path_of(text);
  if (!config::is_wildcard(written))
    return is_regular_file(path) ? std::vector{path} : std::vector<fs::path>();
  if (std::ranges::count(text, '*') > std::ranges::count(written, '*'))
    throw task.entry.options.error(option, "a variable's value has a *, which would be a wildcard here",
                                   "name the file without one");
  return flows::matching_files(path);
}

Sightings sight_files(const EntryContext& task) {
  Sightings found;
  try {
    for (const fs::path& file : files_named(task, "path", task.entry.options.text("path")))
      found[absolute(file)] = {file_size(file), last_write_time(file)};
  } catch (const fs::filesystem_error& error) {
    if (error.code() != std::errc::no_such_file_or_directory) throw;
    found.clear();
  }
  return found;
}

Outcome wait_for_file(const EntryContext& task) {
  constexpr Duration kLookEvery(200);
  const Duration quiet = task.entry.options.duration("quiet_for");
  Sightings seen;
  for (Clock::time_point since = Clock::now();; pause_for(kLookEvery, task.stop)) {
    const Sightings now = sight_files(task);
    if (now != seen) since = Clock::now();
    seen = now;
    if (!seen.empty() && Clock::now() - since >= quiet) break;
  }
  flows::Rows rows{{{"path", flows::kTextType}, {"bytes", flows::kCountType}}};
  for (const auto& [file, sighting] : seen)
    rows.add(
        std::vector{Value::text(file.native()), Value::integer(static_cast<std::int64_t>(sighting.first))});
  return {.count = rows.count, .rows = std::move(rows)};
}

flows::Rows as_lines(std::string_view text) {
  if (!is_utf8(text))
    throw Error(Fault::kOperatorAction, "the program's output is no UTF-8 text", "leave out lines = true");
  flows::Rows rows{{{"line", flows::kTextType}}};
  for (std::string_view line : split(text, '\n')) {
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (!line.empty()) rows.add(std::vector{Value::text(line)});
  }
  return rows;
}

// Secrets are hidden before the text is cut, which could leave a part of one.
std::string ending_of(const std::string& said, const EntryContext& task) {
  constexpr std::size_t kMostBytes = 1000;
  const std::string text = without_secrets(said, task.job.secrets);
  std::string_view rest = std::string_view(text).substr(text.size() - std::min(text.size(), kMostBytes));
  while (!rest.empty() && (static_cast<unsigned char>(rest[0]) & 0xc0U) == 0x80U) rest.remove_prefix(1);
  return trimmed(rest).empty() ? "" : ", and said: " + std::string(trimmed(rest));
}

Outcome run_program(const EntryContext& task) {
  const Command command{.words = task.texts("command"),
                        .folder = task.path_of(task.text("folder")),
                        .environment = task.pairs("environment")};
  const bool gives_lines = task.entry.options.flag("lines");
  const Finish finish = run_to_end(command, gives_lines ? flows::Rows::kMostBytes : 0, task.stop);
  if (!finish.failure.empty())
    throw Error(Fault::kOperatorAction,
                fmt::format("{} {}{}", command.words[0], finish.failure, ending_of(finish.said, task)));
  if (!gives_lines) return {};
  flows::Rows rows = as_lines(finish.output);
  return {.count = rows.count, .rows = std::move(rows)};
}

std::string rows_as_csv(const EntryContext& task) {
  const fs::path file = task.journal.scratch_file();
  config::Options options;
  options.set("path", {.text = absolute(file)});
  options.set("bom", {.number = 1});
  Chain(task).add(task.rows()).add("write_csv", options).run();
  std::string text = read_file(file, SIZE_MAX);
  remove(file);
  return text;
}

// A variable may hold a list only if it stands alone.
std::vector<Address> recipients(const EntryContext& task, const std::string& option) {
  const auto stands_alone = [](const std::string& text) {
    return text.starts_with("${") && text.find('}') == text.size() - 1;
  };
  std::vector<Address> all;
  for (const std::string& list : task.entry.options.names(option)) {
    for (const std::string& written : stands_alone(list) ? std::vector{list} : split_addresses({list})) {
      const std::string text = task.with_variables(option, written);
      std::ranges::copy(stands_alone(written) ? parse_addresses({text}) : std::vector{parse_address(text)},
                        std::back_inserter(all));
    }
  }
  return all;
}

Outcome send_message(const EntryContext& task) {
  MailMessage message{
      .to = recipients(task, "to"),
      .cc = recipients(task, "cc"),
      .bcc = recipients(task, "bcc"),
      .subject = task.text("subject"),
      .body = task.entry.options.has("body") ? task.text("body") : format_entries(task.journal.run())};
  if (task.entry.options.has("attach_rows")) message.attach(task.text("attach_rows"), rows_as_csv(task));
  for (const std::string& written : task.entry.options.names("attach")) {
    const std::vector<fs::path> files = files_named(task, "attach", written);
    if (files.empty())
      throw task.entry.options.error(
          "attach", "there is no file " + task.path_of(task.with_variables("attach", written)).string(),
          "a relative path starts at the job's folder");
    for (const fs::path& file : files)
      message.attach(file.filename(), read_file(file, MailMessage::kMostBytes));
  }
  return {.count = send_mail(task.job.mail.value_or(MailServer()), message, task.stop)};
}

void check_message(const Entry& entry, const InheritedSettings& job) {
  if (!job.mail)
    throw entry.options.error("kind", "there is no mail server",
                              "add a section [mail] to the job or to the configuration");
  for (const char* option : {"to", "cc", "bcc"}) {
    for (const std::string& list : entry.options.names(option)) {
      try {
        if (config::variables_in(list).empty()) static_cast<void>(parse_addresses({list}));
      } catch (const Error& error) {
        throw entry.options.error(option, error);
      }
    }
  }
}

}  // namespace

EntryKinds outside_entries() {
  using enum config::OptionType;
  using enum config::OptionRole;
  return {
      {.name = "wait_for_file",
       .options = {{.name = "path", .required = true, .role = kPath, .help = "The files to wait for."},
                   {.name = "quiet_for",
                    .type = kDuration,
                    .default_value = "1s",
                    .help = "How long they must have stayed the same."}},
       .run = wait_for_file,
       .help = "Waits until files match and have stopped changing. Its rows have their `path` and `bytes`."},
      {.name = "program",
       .options = {{.name = "command",
                    .type = kRaw,
                    .required = true,
                    .help = "The program and its arguments, as a list of words."},
                   {.name = "folder",
                    .role = kPath,
                    .default_value = ".",
                    .help = "Where it runs. A relative path starts at the job's folder."},
                   {.name = "environment",
                    .type = kPairs,
                    .role = kSecret,
                    .help = "Variables to add to its environment."},
                   {.name = "lines",
                    .type = kFlag,
                    .help = "Gives a row with the field `line` for each line that it prints."}},
       .run = run_program,
       .help =
           "Runs a program, with no shell and no input. Its last 1,000 bytes of output explain a failure."},
      {.name = "mail",
       .options =
           {{.name = "to",
             .type = kNames,
             .required = true,
             .help = "The recipients.",
             .see = "jobs.md#mail"},
            {.name = "cc", .type = kNames, .help = "Recipients of a copy."},
            {.name = "bcc", .type = kNames, .help = "Recipients of a copy whom the others do not see."},
            {.name = "subject", .required = true, .help = "The subject."},
            {.name = "body", .default_help = "A report on the run", .help = "The text."},
            {.name = "attach", .type = kNames, .role = kPath, .help = "Files to attach."},
            {.name = "attach_rows", .help = "Attaches the rows that have come, as a CSV file of this name."}},
       .run = send_message,
       .check = check_message,
       .help = "Sends a mail. It gives no rows, and its count is the recipients."}};
}

}  // namespace tailrace::jobs

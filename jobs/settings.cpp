#include "jobs/settings.h"

#include <fmt/core.h>

#include <algorithm>

#include "config/endpoint.h"

namespace tailrace::jobs {
namespace {

ScheduledJob read_scheduled_job(config::Node node, const config::Config& config, bool reads_secrets,
                                config::Problems& problems) {
  config::check_plain_name(node, node.key, problems);
  if (!reads_secrets)
    std::erase_if(node.children, [](const config::Node& each) { return each.key == "parameters"; });
  const std::string owner = fmt::format(R"("{}")", node.key);
  const config::Options options = config::read_options(node, schedule_options(), {}, owner, problems);
  if (node.child("file") == nullptr)
    problems.add(node, owner + " needs a file", R"(write file = "nightly.toml" below its heading)");
  if (options.has("every") && options.has("schedule"))
    problems.add(options.error("schedule", "every and schedule are both set", "keep one of them"));
  if (options.has("source") &&
      std::ranges::count(config::names_of(config.sources), options.text("source")) == 0)
    problems.add(options.error("source", fmt::format(R"(there is no source "{}")", options.text("source")),
                               config::suggest(options.text("source"), config::names_of(config.sources))));
  ScheduledJob job{
      node.key, config::resolve_path(options.text("file"), config.file.parent_path()), {}, options};
  for (const std::string& name : options.names("parameters"))
    job.parameters[name] = options.text("parameters." + name);
  return job;
}

Alerts read_alerts(const config::Node& node, config::Problems& problems) {
  const config::Options options = config::read_options(node, alert_options(), {}, "alerts", problems);
  try {
    if (parse_addresses(options.names("to")).empty())
      throw Error(Fault::kConfig, "alerts needs a recipient", R"(write to = "ops@example.com")");
  } catch (const Error& error) {
    problems.add(options.error("to", error));
  }
  return {options.names("to"), options.duration("max_lag"), options.duration("after")};
}

}  // namespace

config::OptionSpecs schedule_options() {
  using enum config::OptionType;
  using enum config::OptionRole;
  return {
      {.name = "file", .required = true, .role = kPath, .help = "The file of the job or the flow."},
      {.name = "parameters", .type = kPairs, .help = "Values for its parameters."},
      {.name = "schedule",
       .type = kSchedule,
       .help = "A cron expression. It works as for tables, also when the clocks change.",
       .see = "configuration.md#polling"},
      {.name = "timezone", .type = kZone, .default_help = "The machine's", .help = "The zone of `schedule`."},
      {.name = "every", .type = kDuration, .help = "An interval, in place of `schedule`."},
      {.name = "missed",
       .type = kChoice,
       .choices = {"once", "skip"},
       .default_value = "once",
       .help = "What happens to times that pass while the daemon is down or the job still runs. `\"once\"` "
               "makes up for all of them with one run. `\"skip\"` drops them, unless the daemon is back "
               "within a minute."},
      {.name = "on_change",
       .type = kNames,
       .role = kTableName,
       .help = "It starts once these tables have changed and their sinks have the change, and after their "
               "first load."},
      {.name = "source",
       .role = kConnection,
       .default_help = "All",
       .help = "The source of the tables in `on_change`."},
      {.name = "rest",
       .type = kDuration,
       .default_value = "10s",
       .help = "The least time between two starts by `on_change`."}};
}

config::OptionSpecs alert_options() {
  using enum config::OptionType;
  return {{.name = "to", .type = kNames, .required = true, .help = "The recipients."},
          {.name = "max_lag",
           .type = kDuration,
           .default_value = "5m",
           .help = "A greater lag than this counts as trouble.",
           .see = "monitoring.md#status"},
          {.name = "after",
           .type = kDuration,
           .default_value = "1m",
           .help = "How long trouble, or its end, must last before a mail is sent."}};
}

Settings read_settings(const config::Config& config, bool reads_secrets) {
  const config::Node& root = *config.document;
  const std::filesystem::path folder = config.file.parent_path();
  config::Problems problems;
  Settings settings;
  for (const std::string group : {"jobs", "flows"}) {
    const config::Node* const sections = root.child(group);
    if (sections == nullptr) continue;
    if (sections->shape != config::Node::Shape::kTable) {
      problems.add(*sections, "each needs a section with a name", fmt::format("write [{}.NAME]", group));
      continue;
    }
    for (const config::Node& node : sections->children) {
      if (std::ranges::count(settings.jobs, node.key, &ScheduledJob::name) > 0)
        problems.add(node, fmt::format(R"(a job is called "{}" too)", node.key), "rename one of them");
      settings.jobs.emplace_back(read_scheduled_job(node, config, reads_secrets, problems)).is_flow =
          group == "flows";
    }
  }
  const config::Node* const mail = root.child("mail");
  if (mail != nullptr && reads_secrets) settings.mail = read_mail_server(*mail, folder, problems);
  if (const config::Node* const alerts = root.child("alerts"); alerts != nullptr && reads_secrets) {
    settings.alerts = read_alerts(*alerts, problems);
    if (mail == nullptr)
      problems.add(*alerts, "there is no mail server for the alerts", "add a section [mail]");
  }
  problems.throw_if_any();
  return settings;
}

}  // namespace tailrace::jobs

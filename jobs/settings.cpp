#include "jobs/settings.h"

#include <fmt/core.h>

#include <algorithm>

#include "config/endpoint.h"

namespace tailrace::jobs {
namespace {

ScheduledJob read_scheduled_job(config::Node node, const config::Config& config, bool reads_secrets,
                                config::Problems& problems) {
  using enum config::OptionType;
  config::check_plain_name(node, node.key, problems);
  if (!reads_secrets)
    std::erase_if(node.children, [](const config::Node& each) { return each.key == "parameters"; });
  const std::string owner = fmt::format(R"("{}")", node.key);
  const config::Options options = config::read_options(node,
                                                       {{"file"},
                                                        {"parameters", kPairs},
                                                        {"schedule", kSchedule},
                                                        {"timezone", kZone},
                                                        {"every", kDuration},
                                                        {"missed", kChoice, {"once", "skip"}},
                                                        {"on_change", kNames},
                                                        {"source"},
                                                        {"rest", kDuration}},
                                                       {}, owner, problems);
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
  using enum config::OptionType;
  const config::Options options = config::read_options(
      node, {{"to", kNames}, {"max_lag", kDuration}, {"after", kDuration}}, {}, "alerts", problems);
  try {
    if (parse_addresses(options.names("to")).empty())
      throw Error(Fault::kConfig, "alerts needs a recipient", R"(write to = "ops@example.com")");
  } catch (const Error& error) {
    problems.add(error.within(options.place("to")));
  }
  return {options.names("to"), options.duration("max_lag", std::chrono::minutes(5)),
          options.duration("after", std::chrono::minutes(1))};
}

}  // namespace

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

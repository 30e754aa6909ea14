#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "config/config.h"
#include "config/values.h"
#include "jobs/mail/smtp.h"

// What the daemon's configuration says of jobs and mail.
namespace tailrace::jobs {

struct ScheduledJob {
  std::string name;
  std::filesystem::path file;
  config::Variables parameters;
  config::Options options;  // When it runs.
  bool is_flow = false;

  [[nodiscard]] bool is_automatic() const {
    return options.has("schedule") || options.has("every") || options.has("on_change");
  }
};

struct Alerts {
  std::vector<std::string> to;
  Duration max_lag{};
  Duration after{};
};

struct Settings {
  std::vector<ScheduledJob> jobs;
  std::optional<MailServer> mail;
  std::optional<Alerts> alerts;
};

[[nodiscard]] inline std::vector<std::string> section_names() { return {"jobs", "flows", "mail", "alerts"}; }

// Those of [jobs.NAME] and [flows.NAME], and those of [alerts].
[[nodiscard]] config::OptionSpecs schedule_options();
[[nodiscard]] config::OptionSpecs alert_options();

// The Error lists every problem. Without `reads_secrets`, it has only the jobs' names and files.
[[nodiscard]] Settings read_settings(const config::Config& config, bool reads_secrets);

}  // namespace tailrace::jobs

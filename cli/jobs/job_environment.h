#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "config/config.h"
#include "config/properties.h"
#include "jobs/entry.h"
#include "jobs/settings.h"

namespace tailrace::cli {

// The configuration that a job runs under, as far as its user can read that.
struct JobConfig {
  config::Config config;
  std::optional<Error> without_secrets;  // Why its urls and passwords are missing, if they are.

  static JobConfig load(const std::string& file);
  // Throws that error.
  [[nodiscard]] const config::Config& whole() const;
};

// What a job gets from the configuration, if there is one. It must outlast the job.
class JobEnvironment {
 public:
  explicit JobEnvironment(std::optional<JobConfig> job_config);
  JobEnvironment(const JobEnvironment&) = delete;
  JobEnvironment& operator=(const JobEnvironment&) = delete;

  [[nodiscard]] const jobs::InheritedSettings& inherited() const { return inherited_; }
  [[nodiscard]] const jobs::Settings& settings() const { return settings_; }

 private:
  std::optional<JobConfig> job_config_;
  jobs::Settings settings_;
  jobs::EntryKinds kinds_;
  jobs::InheritedSettings inherited_;
};

// sync, verify and quality. `job_config` may be null.
[[nodiscard]] jobs::EntryKinds table_entries(const JobConfig* job_config);

// For `changes` steps. Each copy sees one state of a stream, however often it is asked.
[[nodiscard]] flows::OpenChanges changes_opener(const std::string& file);

// Adds tailrace.properties to the environment: first that beside a flow or a job, then that beside the
// configuration.
[[nodiscard]] config::AddedVariables take_properties(const std::filesystem::path& script,
                                                     const std::filesystem::path& configuration);

// Of each --set NAME=VALUE, and of the positional values.
[[nodiscard]] config::Variables given_parameters(const std::vector<std::string>& settings,
                                                 const std::vector<std::string>& values);

}  // namespace tailrace::cli

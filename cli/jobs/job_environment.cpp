#include "cli/jobs/job_environment.h"

#include <fmt/core.h>

#include <algorithm>

#include "daemon/selection.h"
#include "daemon/service.h"
#include "db/database.h"

namespace tailrace::cli {

JobConfig JobConfig::load(const std::string& file) {
  try {
    return {daemon::load_config(file, config::Secrets::kRead)};
  } catch (const Error& error) {
    return {daemon::load_config(file, config::Secrets::kSkip), error};
  }
}

const config::Config& JobConfig::whole() const {
  if (without_secrets) throw Error(*without_secrets);
  return config;
}

JobEnvironment::JobEnvironment(std::optional<JobConfig> job_config)
    : job_config_(std::move(job_config)), kinds_(jobs::entry_kinds()) {
  std::ranges::copy(table_entries(job_config_ ? &*job_config_ : nullptr), std::back_inserter(kinds_));
  inherited_ = {.kinds = &kinds_,
                .open_changes = changes_opener(job_config_ ? job_config_->config.file.string() : "")};
  if (!job_config_) return;
  settings_ = jobs::read_settings(job_config_->config, true);
  inherited_.mail = settings_.mail;
  const auto may_be_database = [](const config::Endpoint& each) {
    return each.engine.empty() || std::ranges::count(db::engine_names(), each.engine) > 0;
  };
  for (const auto* endpoints : {&job_config_->config.sinks, &job_config_->config.sources})
    std::ranges::copy_if(*endpoints, std::back_inserter(inherited_.script.connections), may_be_database);
}

flows::OpenChanges changes_opener(const std::string& file) {
  return [file, opened = std::map<std::string, flows::Changes>()](const std::string& source) mutable {
    if (opened.contains(source)) return opened[source];
    const config::Config config = daemon::load_config(file, config::Secrets::kSkip);
    if (source.empty() && config.sources.size() > 1)
      throw Error(Fault::kOperatorAction, "there are several sources", R"(name one: source = "...")");
    daemon::Selection selection{.source = source};
    selection.require_one_source(config);
    daemon::check_access(config.state_dir);
    const std::shared_ptr<const stream::Stream> stream = daemon::read_stream(config, selection.source);
    if (!stream)
      throw Error(Fault::kOperatorAction, fmt::format(R"(source "{}" has no stream yet)", selection.source),
                  "use `tailrace run` first");
    return opened[source] = {stream, config.state_dir / "cursors" / selection.source};
  };
}

config::AddedVariables take_properties(const std::filesystem::path& script,
                                       const std::filesystem::path& configuration) {
  config::Variables all;
  for (const std::filesystem::path& beside : {script, configuration}) {
    const std::filesystem::path file = beside.parent_path() / "tailrace.properties";
    std::error_code hidden;
    if (exists(beside, hidden) && exists(file, hidden)) all.merge(config::read_properties(file));
  }
  return config::AddedVariables(all);
}

config::Variables given_parameters(const std::vector<std::string>& settings,
                                   const std::vector<std::string>& values) {
  config::Variables given;
  for (const std::string& value : values) given.emplace(std::to_string(given.size() + 1), value);
  for (const std::string& setting : settings) {
    const std::size_t sign = setting.find('=');
    if (sign == std::string::npos) throw Error(Fault::kConfig, "--set has no =", "write --set NAME=VALUE");
    given[setting.substr(0, sign)] = setting.substr(sign + 1);
  }
  return given;
}

}  // namespace tailrace::cli

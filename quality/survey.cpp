#include "quality/survey.h"

#include <algorithm>

#include "config/target.h"

namespace tailrace::quality {
namespace {

// Empty unless the table is a shard. It is the name in the first sink that gets it.
std::string shared_target_of(const SourceTable& table) {
  const config::Options& options = table.plan.options;
  if (table.plan.emitted().shard.empty()) return {};
  const std::vector<config::Endpoint>& sinks = table.context.config.sinks;
  const auto sink = std::ranges::find_if(
      sinks, [&](const config::Endpoint& each) { return config::goes_to(options, each); });
  const std::string pattern =
      options.text("target", sink == sinks.end() ? "{table}" : sink->options.text("target", "{table}"));
  return config::fill_target(config::fit_to_space(pattern, table.plan.info.in_default_space),
                             table.context.source.name, table.plan.name, false)
      .table;
}

}  // namespace

Examined Survey::add(const SourceTable& table) {
  const std::string name = shared_target_of(table);
  const std::filesystem::path scratch = std::filesystem::temp_directory_path();
  Target alone(name, scratch);
  Examined examined = examine(
      table, name.empty() ? alone : shared_.try_emplace(name, name, scratch).first->second, findings_);
  alone.report(findings_);
  return examined;
}

Findings Survey::finish() {
  for (auto& [name, target] : shared_) target.report(findings_);
  return std::move(findings_);
}

}  // namespace tailrace::quality

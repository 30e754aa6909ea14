#include "daemon/service.h"

#include <fmt/core.h>

#include <algorithm>
#include <future>

#include "base/log.h"
#include "capture/strategy.h"
#include "daemon/listen_address.h"
#include "db/database.h"
#include "jobs/settings.h"
#include "sinks/topic_loader/topic_loader.h"
#include "transform/options.h"
#include "upgrade/format_1.h"

namespace tailrace::daemon {
namespace {

namespace fs = std::filesystem;

void warn_of_former_sources(const config::Config& config) {
  for (const fs::path& folder : fs::directory_iterator(streams_folder(config.state_dir))) {
    if (std::ranges::count(config.sources, folder.filename().string(), &config::Endpoint::name) > 0) continue;
    log::warn(
        fmt::format("source \"{}\" is no longer configured, so a slot or triggers may be left in it\n"
                    "  hint: list it again for `tailrace teardown --source NAME --yes`; then delete {}",
                    folder.filename().string(), folder.string()));
  }
}

}  // namespace

config::Vocabulary vocabulary() {
  config::Vocabulary all;
  for (const db::Engine& engine : db::engines()) {
    config::EngineSpec& spec = all.sources.emplace_back(engine.spec);
    std::ranges::copy(capture::source_options(spec.name), std::back_inserter(spec.options));
  }
  all.sources.push_back(sinks::topic_source());
  all.sections = jobs::section_names();
  all.sections.emplace_back("console");
  all.databases = db::engine_names();
  all.table_options = transform::table_options();
  all.check_table = transform::check_options;
  for (const sinks::SinkKind& kind : sinks::sink_kinds()) all.sinks.push_back(kind.spec);
  for (const capture::StrategyKind& kind : capture::strategies()) all.strategies.push_back(kind.spec);
  return all;
}

fs::path config_file(const std::string& given) {
  const fs::path local = "tailrace.toml";
  std::error_code hidden;
  if (!given.empty()) return given;
  return fs::exists(local, hidden) || !fs::exists(config::kSystemConfigs, hidden)
             ? local
             : config::kSystemConfigs / local;
}

config::Config load_config(const std::string& file, config::Secrets secrets) {
  config::Config config = config::load(config_file(file), vocabulary(), secrets);
  static_cast<void>(jobs::read_settings(config, secrets == config::Secrets::kRead));
  static_cast<void>(console_address(config, false));
  return config;
}

std::vector<SchemaPtr> tables_in(const std::vector<SourceSupervisor*>& supervisors) {
  std::vector<SchemaPtr> known;
  for (const SourceSupervisor* supervisor : supervisors)
    std::ranges::copy(supervisor->stream().catalog().newest(), std::back_inserter(known));
  return known;
}

Service::Service(const config::Config& config, stream::Access access, std::stop_token stop)
    : config_(config), stop_(std::move(stop)) {
  const bool writes = access == stream::Access::kWrite;
  for (const config::Endpoint& source : config.sources) {
    const fs::path folder = streams_folder(config.state_dir) / source.name;
    if (writes) make_folder(folder);
    if (auto stream = writes ? std::make_unique<stream::Stream>(folder, access, stream::WriteBackLimits(),
                                                                upgrade::store_record)
                             : read_stream(config, source.name))
      supervisors_.emplace_back(config, source, std::move(stream), claims_, stop_);
  }
  if (writes) warn_of_former_sources(config);
}

std::vector<SourceSupervisor*> Service::supervisors(const std::string& source) {
  std::vector<SourceSupervisor*> found;
  for (SourceSupervisor& supervisor : supervisors_) {
    if (source.empty() || supervisor.source().name == source) found.push_back(&supervisor);
  }
  return found;
}

Service::~Service() {
  for (SourceSupervisor& supervisor : supervisors_) supervisor.follow(false);
}

void Service::follow() {
  is_following_ = true;
  for (SourceSupervisor& supervisor : supervisors_) supervisor.follow(true);
}

std::optional<Error> Service::run_once() {
  std::vector<std::future<std::optional<Error>>> runs;
  runs.reserve(supervisors_.size());
  for (SourceSupervisor& supervisor : supervisors_)
    runs.push_back(std::async(std::launch::async,
                              [&supervisor] { return SourceSupervisor::Turn(supervisor).catch_up(); }));
  std::optional<Error> gravest;
  for (auto& run : runs) keep_graver(gravest, run.get());
  for (const SourceSupervisor& supervisor : supervisors_) supervisor.stream().await_compactions(stop_);
  return gravest;
}

std::vector<TableCounts> Service::counts(const std::vector<TableCounts>& before, const std::string& source,
                                         const SourceSupervisor::Wanted& wanted) const {
  std::map<std::pair<std::string, std::string>, TableCounts> earlier;
  for (const TableCounts& table : before) earlier[{table.source, table.table}] = table;
  std::vector<TableCounts> tables;
  for (const SourceSupervisor& supervisor : supervisors_) {
    if (!source.empty() && supervisor.source().name != source) continue;
    const std::vector<const config::TableEntry*> entries = config_.entries(supervisor.source().name);
    for (const SchemaPtr& schema : supervisor.stream().catalog().newest()) {
      const auto selects = [&](const config::TableEntry* entry) {
        return entry->names(schema->name, schema->in_default_space);
      };
      if (std::ranges::none_of(entries, selects) ||
          (wanted && !wanted(schema->name, schema->in_default_space)))
        continue;
      TableCounts table{supervisor.source().name, schema->name.text(),
                        supervisor.stream().catalog().table(schema->table_id).counts,
                        capture::Progress::load(supervisor.stream(), schema->table_id).heals};
      const TableCounts& start = earlier[{table.source, table.table}];
      for (const Label label : kLabels) table.counts[label] -= start.counts[label];
      table.heals -= start.heals;
      tables.push_back(std::move(table));
    }
  }
  return tables;
}

}  // namespace tailrace::daemon

#include "daemon/service.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <condition_variable>
#include <future>

#include "capture/strategy.h"
#include "db/database.h"
#include "model/log.h"
#include "sinks/sink.h"

namespace tailrace::daemon {
namespace {

namespace fs = std::filesystem;

void warn_of_former_sources(const config::Config& config) {
  for (const fs::path& folder : fs::directory_iterator(streams_folder(config.state_dir))) {
    if (std::ranges::count(config.sources, folder.filename().string(), &config::Endpoint::name) > 0) continue;
    log::warn(
        fmt::format("source \"{}\" is no longer configured, so a slot or triggers may be left in it\n"
                    "  hint: list the source with no tables for one run, which removes them; then delete {}",
                    folder.filename().string(), folder.string()));
  }
}

Descriptor lock_state_folder(const fs::path& folder) {
  if (!fs::exists(folder)) {
    make_folder(folder);
    fs::permissions(folder, fs::perms::owner_all);  // It holds copies of the rows.
  }
  Descriptor lock = Descriptor::open(folder / "lock", O_RDWR | O_CREAT);
  if (lock.try_lock()) return lock;
  throw Error(Fault::kNeedsPerson,
              fmt::format("Tailrace is already running with the state folder {}", folder.string()),
              "stop it first, or give this configuration its own state_dir");
}

}  // namespace

config::Config load_config(const std::string& file, config::Secrets secrets) {
  config::Vocabulary vocabulary;
  for (const db::Engine& engine : db::engines()) {
    config::EngineSpec& spec = vocabulary.sources.emplace_back(engine.spec);
    std::ranges::copy(capture::source_options(), std::back_inserter(spec.options));
  }
  for (const sinks::SinkKind& kind : sinks::sink_kinds()) vocabulary.sinks.push_back(kind.spec);
  for (const capture::StrategyKind& kind : capture::strategies()) vocabulary.strategies.push_back(kind.spec);
  const fs::path local = "tailrace.toml";
  const fs::path system = "/etc/tailrace/tailrace.toml";
  if (!file.empty()) return config::load(file, vocabulary, secrets);
  return config::load(fs::exists(local) || !fs::exists(system) ? local : system, vocabulary, secrets);
}

std::unique_ptr<stream::Stream> read_stream(const config::Config& config, const std::string& source) {
  constexpr int kMostAttempts = 5;
  const fs::path folder = streams_folder(config.state_dir) / source;
  if (!fs::exists(folder)) return nullptr;
  for (int attempt = 1;; ++attempt) {
    try {
      return std::make_unique<stream::Stream>(folder, stream::Access::kRead);
    } catch (const Error&) {
      if (attempt == kMostAttempts) throw;
      pause_for(Duration(100), {});  // A daemon may have replaced a file while we opened them.
    }
  }
}

fs::path streams_folder(const fs::path& state_dir) { return state_dir / "sources"; }

Service::Service(const config::Config& config, stream::Access access, std::stop_token stop)
    : config_(config), stop_(std::move(stop)) {
  const bool writes = access == stream::Access::kWrite;
  if (writes) lock_ = lock_state_folder(config.state_dir);
  for (const config::Endpoint& source : config.sources) {
    const fs::path folder = streams_folder(config.state_dir) / source.name;
    if (writes) make_folder(folder);
    if (auto stream =
            writes ? std::make_unique<stream::Stream>(folder, access) : read_stream(config, source.name))
      lanes_.emplace_back(config, source, std::move(stream), claims_, stop_);
  }
  if (writes) warn_of_former_sources(config);
}

std::vector<Lane*> Service::lanes(const std::string& source) {
  std::vector<Lane*> found;
  for (Lane& lane : lanes_) {
    if (source.empty() || lane.source().name == source) found.push_back(&lane);
  }
  return found;
}

void Service::follow() {
  for (Lane& lane : lanes_) lane.follow(true);
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait(lock, stop_, [] { return false; });
  for (Lane& lane : lanes_) lane.follow(false);
}

std::optional<Error> Service::run_once() {
  std::vector<std::future<std::optional<Error>>> runs;
  runs.reserve(lanes_.size());
  for (Lane& lane : lanes_)
    runs.push_back(std::async(std::launch::async, [&lane] { return Lane::Turn(lane).catch_up(); }));
  std::optional<Error> gravest;
  for (auto& run : runs) keep_graver(gravest, run.get());
  return gravest;
}

std::vector<TableCounts> Service::counts(const std::vector<TableCounts>& before) const {
  std::map<std::pair<std::string, std::string>, TableCounts> earlier;
  for (const TableCounts& table : before) earlier[{table.source, table.table}] = table;
  std::vector<TableCounts> tables;
  for (const Lane& lane : lanes_) {
    const std::vector<const config::TableEntry*> entries = config_.entries(lane.source().name);
    for (const SchemaPtr& schema : lane.stream().catalog().newest()) {
      const auto selects = [&](const config::TableEntry* entry) {
        return entry->names(schema->name, schema->in_default_space);
      };
      if (std::ranges::none_of(entries, selects)) continue;
      TableCounts table{lane.source().name, schema->name.text(),
                        lane.stream().catalog().table(schema->table_id).counts,
                        capture::Progress::load(lane.stream(), schema->table_id).heals};
      const TableCounts& start = earlier[{table.source, table.table}];
      for (const Label label : kLabels) table.counts[label] -= start.counts[label];
      table.heals -= start.heals;
      tables.push_back(std::move(table));
    }
  }
  return tables;
}

}  // namespace tailrace::daemon

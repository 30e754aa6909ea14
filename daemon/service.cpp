#include "daemon/service.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <thread>

#include "capture/strategy.h"
#include "daemon/pipeline.h"
#include "db/database.h"
#include "model/log.h"
#include "sinks/sink.h"

namespace tailrace::daemon {
namespace {

namespace fs = std::filesystem;

fs::path stream_folder(const config::Config& config, const std::string& source) {
  return config.state_dir / "sources" / source;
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
  const fs::path folder = stream_folder(config, source);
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

Service::Service(const config::Config& config) : config_(config), lock_(lock_state_folder(config.state_dir)) {
  for (const config::Endpoint& source : config.sources) {
    const fs::path folder = stream_folder(config, source.name);
    make_folder(folder);
    streams_[source.name] = std::make_unique<stream::Stream>(folder, stream::Access::kWrite);
  }
  for (const fs::path& folder : fs::directory_iterator(stream_folder(config, ""))) {
    if (streams_.contains(folder.filename())) continue;
    log::warn(
        fmt::format("source \"{}\" is no longer configured, so a slot or triggers may be left in it\n"
                    "  hint: list the source with no tables for one run, which removes them; then delete {}",
                    folder.filename().string(), folder.string()));
  }
}

const stream::Stream* Service::stream(const std::string& source) const {
  const auto found = streams_.find(source);
  return found == streams_.end() ? nullptr : found->second.get();
}

Outcome Service::run(Mode mode, const std::stop_token& stop) {
  std::map<std::pair<std::string, TableId>, LabelCounts> before;
  for (const auto& [source, stream] : streams_) {
    for (const SchemaPtr& schema : stream->catalog().newest()) {
      before[{source, schema->table_id}] = stream->catalog().table(schema->table_id).counts;
    }
  }

  sinks::Claims claims;
  std::vector<std::optional<Fault>> faults(config_.sources.size());
  std::vector<std::jthread> threads;
  threads.reserve(faults.size());
  for (std::size_t at = 0; at < faults.size(); ++at) {
    threads.emplace_back([&, at] {
      const config::Endpoint& source = config_.sources[at];
      faults[at] = Pipeline(config_, source, *streams_.at(source.name), claims, mode, stop).run();
    });
  }
  threads.clear();

  Outcome outcome{.fault = std::ranges::max(faults)};
  for (const auto& [source, stream] : streams_) {
    const std::vector<const config::TableEntry*> entries = config_.entries(source);
    for (const SchemaPtr& schema : stream->catalog().newest()) {
      const auto selects = [&](const config::TableEntry* entry) {
        return entry->names(schema->name, schema->in_default_space);
      };
      if (std::ranges::none_of(entries, selects)) continue;
      LabelCounts counts = stream->catalog().table(schema->table_id).counts;
      for (const Label label : kLabels) counts[label] -= before[{source, schema->table_id}][label];
      outcome.tables.push_back({source, schema->name.text(), counts});
    }
  }
  return outcome;
}

}  // namespace tailrace::daemon

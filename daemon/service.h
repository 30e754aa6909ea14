#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "config/config.h"
#include "daemon/lane.h"
#include "stream/stream.h"

namespace tailrace::daemon {

// Reads a configuration in terms of the engines and strategies of this build. An empty `file` means
// tailrace.toml, or else /etc/tailrace/tailrace.toml.
[[nodiscard]] config::Config load_config(const std::string& file, config::Secrets secrets);

// Opens a source's stream for reading, whether or not a daemon has it open. Null if there is none yet.
[[nodiscard]] std::unique_ptr<stream::Stream> read_stream(const config::Config& config,
                                                          const std::string& source);

// Where the streams lie in a state folder.
[[nodiscard]] std::filesystem::path streams_folder(const std::filesystem::path& state_dir);

struct TableCounts {
  std::string source;
  std::string table;
  LabelCounts counts;
  std::uint64_t heals = 0;
};

// The state folder, with every source's stream open. Any thread may call.
class Service {
 public:
  // For writing it takes the folder's lock, and throws if another process has it. For reading it has lanes
  // only for the sources that have run.
  Service(const config::Config& config, stream::Access access, std::stop_token stop);

  [[nodiscard]] const config::Config& config() const { return config_; }
  [[nodiscard]] const std::stop_token& stop() const { return stop_; }
  // Of the source with this name, or all if it is empty.
  [[nodiscard]] std::vector<Lane*> lanes(const std::string& source = {});

  // Until a stop is requested.
  void follow();
  // Returns the gravest error, which has been logged.
  std::optional<Error> run_once();

  // What has been labelled in each configured table since `before`, an earlier result.
  [[nodiscard]] std::vector<TableCounts> counts(const std::vector<TableCounts>& before = {}) const;

 private:
  const config::Config& config_;
  std::stop_token stop_;
  Descriptor lock_;
  sinks::Claims claims_;
  std::deque<Lane> lanes_;
};

}  // namespace tailrace::daemon

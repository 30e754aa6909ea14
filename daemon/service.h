#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "config/config.h"
#include "daemon/retry.h"
#include "stream/stream.h"

namespace tailrace::daemon {

// Reads a configuration in terms of the engines and strategies of this build. An empty `file` means
// tailrace.toml, or else /etc/tailrace/tailrace.toml.
[[nodiscard]] config::Config load_config(const std::string& file, config::Secrets secrets);

// Opens a source's stream for reading, whether or not a daemon has it open. Null if there is none yet.
[[nodiscard]] std::unique_ptr<stream::Stream> read_stream(const config::Config& config,
                                                          const std::string& source);

struct TableCounts {
  std::string source;
  std::string table;
  LabelCounts counts;
};

struct Outcome {
  std::optional<Fault> fault;
  std::vector<TableCounts> tables;  // What this run labelled.
};

// Owns the state folder: holds its lock, and has every source's stream open.
class Service {
 public:
  // Throws if another process has the folder.
  explicit Service(const config::Config& config);

  Outcome run(Mode mode, const std::stop_token& stop);

  // Null if there is no such source. Any thread may call.
  [[nodiscard]] const stream::Stream* stream(const std::string& source) const;

 private:
  const config::Config& config_;
  Descriptor lock_;
  std::map<std::string, std::unique_ptr<stream::Stream>> streams_;
};

}  // namespace tailrace::daemon

#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "config/config.h"
#include "daemon/source_supervisor.h"
#include "daemon/state_folder.h"

namespace tailrace::daemon {

// The engines and strategies of this build.
[[nodiscard]] config::Vocabulary vocabulary();
// For the value of -c. An empty one means tailrace.toml, or else that of the package.
[[nodiscard]] std::filesystem::path config_file(const std::string& given);
[[nodiscard]] config::Config load_config(const std::string& file, config::Secrets secrets);

// The newest version of each.
[[nodiscard]] std::vector<SchemaPtr> tables_in(const std::vector<SourceSupervisor*>& supervisors);

struct TableCounts {
  std::string source;
  std::string table;
  LabelCounts counts;
  std::uint64_t heals = 0;

  static void fields(auto& self, auto& field) {
    field(1, self.source);
    field(2, self.table);
    field(3, self.counts);
    field(4, self.heals);
  }
};

// The state folder, with every source's stream open. Any thread may call.
class Service {
 public:
  // For writing, the caller holds the folder's lock. For reading it has supervisors only for the sources that
  // have run.
  Service(const config::Config& config, stream::Access access, std::stop_token stop);
  Service(const Service&) = delete;
  Service& operator=(const Service&) = delete;
  ~Service();

  [[nodiscard]] const config::Config& config() const { return config_; }
  [[nodiscard]] const std::stop_token& stop() const { return stop_; }
  // Of the source with this name, or all if it is empty.
  [[nodiscard]] std::vector<SourceSupervisor*> supervisors(const std::string& source = {});

  // In the background, until a stop is requested.
  void follow();
  [[nodiscard]] bool is_following() const { return is_following_; }
  // Returns the gravest error, which has been logged.
  std::optional<Error> run_once();

  // What has been labelled in each configured table since `before`, an earlier result.
  [[nodiscard]] std::vector<TableCounts> counts(const std::vector<TableCounts>& before = {},
                                                const std::string& source = {},
                                                const SourceSupervisor::Wanted& wanted = {}) const;

 private:
  const config::Config& config_;
  std::stop_token stop_;
  sinks::TargetClaims claims_;
  std::deque<SourceSupervisor> supervisors_;
  std::atomic<bool> is_following_ = false;
};

}  // namespace tailrace::daemon

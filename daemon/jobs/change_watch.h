#pragma once

#include <optional>
#include <string>
#include <vector>

#include "daemon/service.h"

namespace tailrace::daemon {

// For a job's option on_change.
class ChangeWatch {
 public:
  // Returns a digest of the tables' counts of changes, once it differs from `known` and their sinks have
  // loaded those changes.
  std::optional<std::string> look(Service& service, const config::Options& options, const std::string& known);

 private:
  struct Goal {
    std::string source;
    TableName table;
    Seq seq = 0;
  };

  void find_changes(Service& service, const config::Options& options);

  // They stay as they are until they are reached. A busy table's last event might never be.
  std::vector<Goal> goals_;
  std::string changes_;
};

}  // namespace tailrace::daemon

#pragma once

#include <map>
#include <memory>
#include <set>
#include <vector>

#include "jobs/definition.h"
#include "jobs/history/run.h"

namespace tailrace::jobs {

// What the entries that are done hand on along their hops. It does not depend on which ended first.
class UpstreamResults {
 public:
  explicit UpstreamResults(const std::vector<Entry>& entries) : entries_(entries), all_(entries.size()) {}

  void leave(std::size_t place, const EntryRun& record);

  // These are for an entry whose predecessors are done.
  // Nothing if its hops let it run, and else the state that it gets.
  [[nodiscard]] std::optional<State> bar(std::size_t place) const;
  // Of two that have set one name, the later in the plan wins.
  [[nodiscard]] config::Variables variables(std::size_t place) const;
  // Up to two of the entries whose rows reach it.
  [[nodiscard]] std::set<std::size_t> rows_for(std::size_t place) const;

  // These are for one that is done.
  [[nodiscard]] State state(std::size_t place) const { return all_[place].state; }
  [[nodiscard]] const std::set<std::size_t>& rows_of(std::size_t place) const { return all_[place].rows; }

 private:
  using Settings = std::map<std::string, std::pair<std::size_t, std::string>>;  // Who has set which value.

  struct UpstreamResult {
    State state = State::kRunning;
    std::shared_ptr<const Settings> settings;  // Null if there are none.
    std::set<std::size_t> rows;
  };

  [[nodiscard]] std::shared_ptr<const Settings> settings_for(std::size_t place) const;

  const std::vector<Entry>& entries_;
  std::vector<UpstreamResult> all_;
};

}  // namespace tailrace::jobs

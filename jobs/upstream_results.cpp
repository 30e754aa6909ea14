#include "jobs/upstream_results.h"

#include <algorithm>

namespace tailrace::jobs {
namespace {

bool is_failure(State state) { return state == State::kFailed || state == State::kBlocked; }

}  // namespace

void UpstreamResults::leave(std::size_t place, const EntryRun& record) {
  UpstreamResult& upstream = all_[place] = {record.state, settings_for(place), rows_for(place)};
  if (record.rows) upstream.rows = {place};
  // Later entries would take them for those that it should have made.
  if (!record.rows &&
      (record.state == State::kSkipped || record.state == State::kBlocked || record.state == State::kFailed))
    upstream.rows.clear();
  if (record.set.empty()) return;
  Settings settings = upstream.settings ? *upstream.settings : Settings();
  for (const auto& [name, value] : record.set) settings[name] = {place, value};
  upstream.settings = std::make_shared<Settings>(std::move(settings));
}

// reachability.cpp states the same rules as a formula.
std::optional<State> UpstreamResults::bar(std::size_t place) const {
  const std::vector<Hop>& hops = entries_[place].hops;
  const auto any = [&](When when, bool (*fits)(State)) {
    return std::ranges::any_of(hops,
                               [&](const Hop& hop) { return hop.when == when && fits(state(hop.from)); });
  };
  const auto lacks = [&](When when, bool (*fits)(State)) {
    return std::ranges::count(hops, when, &Hop::when) > 0 && !any(when, fits);
  };
  if (lacks(When::kFailure, [](State each) { return is_failure(each) || each == State::kFalse; }))
    return State::kSkipped;
  const bool lacks_one = lacks(When::kOneOf, [](State each) { return each == State::kSucceeded; });
  if (any(When::kSuccess, is_failure) || (lacks_one && any(When::kOneOf, is_failure))) return State::kBlocked;
  if (lacks_one || any(When::kSuccess, [](State each) { return each != State::kSucceeded; }))
    return State::kSkipped;
  return std::nullopt;
}

std::shared_ptr<const UpstreamResults::Settings> UpstreamResults::settings_for(std::size_t place) const {
  std::shared_ptr<const Settings> found;
  for (const Hop& hop : entries_[place].hops) {
    const std::shared_ptr<const Settings>& more = all_[hop.from].settings;
    if (!found) found = more;
    if (!more || more == found) continue;
    Settings both = *found;
    for (const auto& [name, setting] : *more) both[name] = std::max(both[name], setting);
    found = std::make_shared<Settings>(std::move(both));
  }
  return found;
}

config::Variables UpstreamResults::variables(std::size_t place) const {
  config::Variables all;
  if (const std::shared_ptr<const Settings> settings = settings_for(place)) {
    for (const auto& [name, setting] : *settings) all[name] = setting.second;
  }
  return all;
}

std::set<std::size_t> UpstreamResults::rows_for(std::size_t place) const {
  const Entry& entry = entries_[place];
  if (entry.rows_from) return rows_of(*entry.rows_from);
  std::set<std::size_t> found;
  for (const Hop& hop : entry.hops) {
    if (hop.when == When::kOneOf && state(hop.from) != State::kSucceeded) continue;
    for (const std::size_t giver : rows_of(hop.from)) {
      if (found.size() < 2) found.insert(giver);
    }
  }
  return found;
}

}  // namespace tailrace::jobs

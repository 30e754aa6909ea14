#include "jobs/graph.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/text.h"

namespace tailrace::jobs {
namespace {

constexpr std::array kHopOptions = {
    std::pair{"after", When::kSuccess}, std::pair{"after_one_of", When::kOneOf},
    std::pair{"after_failure", When::kFailure}, std::pair{"after_any", When::kAlways}};

Places set_hops(std::vector<Entry>& entries, config::Problems& problems) {
  Places places;
  for (Entry& entry : entries) {
    places.emplace(entry.name, places.size());
    entry.hops.clear();
    entry.followers.clear();
  }
  for (Entry& entry : entries) {
    std::set<std::size_t> seen;
    for (const auto& [option, when] : kHopOptions) {
      for (const std::string& name : entry.options.names(option)) {
        const std::optional<std::size_t> from = find_entry(places, entry.options, option, name, problems);
        if (!from) continue;
        if (!seen.insert(*from).second)
          problems.add(entry.options.error(option, fmt::format(R"(there are two hops from "{}")", name),
                                           "keep one; after_any takes both success and failure"));
        entry.hops.push_back({*from, when});
        entries[*from].followers.push_back(places.at(entry.name));
      }
    }
  }
  problems.throw_if_any();
  return places;
}

// Each that still waits does so for another such, so going back must come round.
config::FileError cycle_among(const std::vector<Entry>& entries, const std::vector<std::size_t>& waits_for) {
  std::vector<std::string> path;
  std::set<std::size_t> seen;
  auto place = static_cast<std::size_t>(std::ranges::max_element(waits_for) - waits_for.begin());
  while (seen.insert(place).second) {
    path.push_back(entries[place].name);
    place = std::ranges::find_if(entries[place].hops, [&](const Hop& hop) {
              return waits_for[hop.from] > 0;
            })->from;
  }
  path.erase(path.begin(), std::ranges::find(path, entries[place].name));
  std::ranges::reverse(path);
  return entries[place].options.error(
      "after", fmt::format("the entries form a cycle: {} -> {}", entries[place].name, join(path, " -> ")),
      "remove one of these hops; to repeat an entry, use retries or per_row");
}

void set_priorities(std::vector<Entry>& entries) {
  std::vector<std::size_t> waits_for;
  std::vector<std::size_t> settled;
  for (const Entry& entry : entries) {
    if (entry.hops.empty()) settled.push_back(waits_for.size());
    waits_for.push_back(entry.hops.size());
  }
  for (std::size_t at = 0; at < settled.size(); ++at) {
    const Entry& entry = entries[settled[at]];
    for (const std::size_t follower : entry.followers) {
      entries[follower].priority = std::max(entries[follower].priority, entry.priority + 1);
      if (--waits_for[follower] == 0) settled.push_back(follower);
    }
  }
  if (settled.size() < entries.size()) throw cycle_among(entries, waits_for);
}

}  // namespace

Places link_entries(std::vector<Entry>& entries, config::Problems& problems) {
  set_hops(entries, problems);
  set_priorities(entries);
  std::ranges::stable_sort(entries, {}, &Entry::priority);
  Places places = set_hops(entries, problems);
  for (Entry& entry : entries) {
    if (!entry.options.has("rows_from")) continue;
    const std::string name = entry.options.text("rows_from");
    entry.rows_from = find_entry(places, entry.options, "rows_from", name, problems);
    if (entry.rows_from &&
        !has_ancestor(entries, places.at(entry.name), [&](const Entry& each) { return each.name == name; }))
      problems.add(entry.options.error("rows_from",
                                       fmt::format(R"("{}" may not have ended when this entry starts)", name),
                                       "name it in after too"));
  }
  return places;
}

std::optional<std::size_t> find_entry(const Places& places, const config::Options& options,
                                      std::string_view option, const std::string& name,
                                      config::Problems& problems) {
  if (places.contains(name)) return places.at(name);
  std::vector<std::string> names;
  for (const auto& [known, place] : places) names.push_back(known);
  problems.add(
      options.error(option, fmt::format(R"(there is no entry "{}")", name), config::suggest(name, names)));
  constexpr std::size_t kLargeJob = 100;  // Each suggestion looks at all names.
  if (places.size() > kLargeJob) problems.throw_if_any();
  return std::nullopt;
}

bool has_ancestor(const std::vector<Entry>& entries, std::size_t place,
                  const std::function<bool(const Entry&)>& fits) {
  std::vector<bool> is_seen(entries.size());
  std::vector<std::size_t> found = {place};
  for (std::size_t at = 0; at < found.size(); ++at) {
    for (const Hop& hop : entries[found[at]].hops) {
      if (is_seen[hop.from]) continue;
      if (fits(entries[hop.from])) return true;
      is_seen[hop.from] = true;
      found.push_back(hop.from);
    }
  }
  return false;
}

}  // namespace tailrace::jobs

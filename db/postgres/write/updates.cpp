#include "db/postgres/write/updates.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>

#include "base/text.h"

namespace tailrace::db::postgres {
namespace {

Update whole_update(WritePlan& plan, std::span<const Change> changes) {
  return {.sql = has_wide_row(changes) ? plan.update_wide : plan.update,
          .columns = arrays(plan.row, changes, &Change::row),
          .rows = changes.size()};
}

Update masked_update(WritePlan& plan, std::span<const Change> changes) {
  const WritePlan::Masking& masking = plan.masking;
  std::vector<std::size_t> sent;
  std::ranges::set_union(masking.always_sent, changes[0].mask, std::back_inserter(sent));
  std::vector<std::string> assignments;
  for (const std::size_t position : sent) {
    if (!masking.assignments[position].empty()) assignments.push_back(masking.assignments[position]);
  }
  if (assignments.empty()) return whole_update(plan, changes);
  return {.sql = fmt::format("UPDATE {} t SET {} FROM {} WHERE {}", masking.table, join(assignments),
                             unnested_at(plan.row, sent), masking.condition),
          .columns = arrays_at(plan.row, sent, changes),
          .rows = changes.size()};
}

}  // namespace

bool has_wide_row(std::span<const Change> changes) {
  constexpr std::size_t kWideRowBytes = 2000;
  return std::ranges::any_of(changes, [](const Change& each) { return each.row.size() >= kWideRowBytes; });
}

std::vector<Update> updates_for(WritePlan& plan, std::span<const Change> changes) {
  std::vector<Update> updates;
  if (plan.masking.assignments.empty()) {
    updates.push_back(whole_update(plan, changes));
    return updates;
  }
  std::vector<const std::size_t*> masks;
  for (const Change& change : changes) {
    if (std::ranges::count(masks, change.mask.data()) == 0) masks.push_back(change.mask.data());
  }
  std::vector<Change> chosen;
  for (const std::size_t* const mask : masks) {
    std::span<const Change> group = changes;
    if (masks.size() > 1) {
      chosen.clear();
      std::ranges::copy_if(changes, std::back_inserter(chosen),
                           [&](const Change& each) { return each.mask.data() == mask; });
      group = chosen;
    }
    updates.push_back(group[0].mask.empty() ? whole_update(plan, group) : masked_update(plan, group));
  }
  return updates;
}

}  // namespace tailrace::db::postgres

#include "sinks/modes/table_batch.h"

#include <algorithm>

#include "model/row.h"

namespace tailrace::sinks {

void TableBatch::each_key(const std::function<void(Events)>& visit) const {
  struct Item {
    std::uint64_t prefix;
    std::uint32_t at;
  };
  std::vector<Item> items;
  items.reserve(events.size());
  for (std::uint32_t at = 0; at < events.size(); ++at) {
    if (events[at]->label != Label::kIdentical) items.push_back({sort_prefix(events[at]->key), at});
  }
  const auto is_before = [&](const Item& a, const Item& b) {
    if (a.prefix != b.prefix) return a.prefix < b.prefix;
    const std::strong_ordering order = events[a.at]->key <=> events[b.at]->key;
    return std::is_eq(order) ? a.at < b.at : std::is_lt(order);
  };
  if (!std::ranges::is_sorted(items, is_before)) std::ranges::sort(items, is_before);
  std::vector<const Event*> same;
  std::uint64_t prefix = 0;
  for (const Item& item : items) {
    const Event* const event = events[item.at];
    const bool is_alike = item.prefix == prefix;
    prefix = item.prefix;
    if (!same.empty() && (!is_alike || event->key.empty() || event->key != same[0]->key)) {
      visit(same);
      same.clear();
    }
    same.push_back(event);
  }
  if (!same.empty()) visit(same);
}

std::vector<TableBatch> split_by_table(std::span<const Delivery> deliveries) {
  std::vector<TableBatch> table_batches;
  std::map<TableId, std::size_t> last_of;
  for (const Delivery& each : deliveries) {
    const bool is_reset = each.event.label == Label::kReset;
    const auto [last, is_first] = last_of.try_emplace(each.schema->table_id);
    if (is_first || is_reset || table_batches[last->second].schema != each.schema) {
      last->second = table_batches.size();
      table_batches.push_back({.schema = each.schema, .reset = is_reset ? &each.event : nullptr});
    }
    if (!is_reset) table_batches[last->second].events.push_back(&each.event);
  }
  return table_batches;
}

}  // namespace tailrace::sinks

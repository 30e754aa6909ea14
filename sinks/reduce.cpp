#include "sinks/reduce.h"

#include <algorithm>

#include "model/row.h"

namespace tailrace::sinks {

std::vector<NetChanges> reduce(std::span<const Delivery> deliveries) {
  struct Item {
    std::uint64_t prefix;
    TableId table;
    std::uint32_t at;
  };
  std::vector<Item> items;
  items.reserve(deliveries.size());
  for (std::uint32_t at = 0; at < deliveries.size(); ++at) {
    const Event& event = deliveries[at].event;
    const TableId table = deliveries[at].schema->table_id;
    if (event.label == Label::kReset)
      std::erase_if(items, [&](const Item& item) { return item.table == table; });
    if (event.label != Label::kIdentical) items.push_back({sort_prefix(event.key), table, at});
  }
  const auto compare = [&](const Item& a, const Item& b) {
    if (a.table != b.table) return a.table <=> b.table;
    return a.prefix != b.prefix ? a.prefix <=> b.prefix
                                : deliveries[a.at].event.key <=> deliveries[b.at].event.key;
  };
  std::ranges::sort(items, [&](const Item& a, const Item& b) {
    const std::strong_ordering order = compare(a, b);
    return std::is_eq(order) ? a.at < b.at : std::is_lt(order);
  });

  std::vector<NetChanges> tables;
  for (std::size_t next = 0; next < items.size(); ++next) {
    const Item& first = items[next];
    const bool has_key = !deliveries[first.at].event.key.empty();
    while (has_key && next + 1 < items.size() && std::is_eq(compare(first, items[next + 1]))) ++next;
    const Delivery& last = deliveries[items[next].at];
    if (tables.empty() || tables.back().schema->table_id != first.table)
      tables.push_back({.schema = last.schema});
    NetChanges& table = tables.back();
    if (last.event.label == Label::kReset) {
      table.is_reset = true;
    } else if (last.event.label == Label::kDeleted) {
      table.removed.push_back({.key = last.event.key});
    } else {
      const bool is_new = deliveries[first.at].event.label == Label::kNew;
      (is_new ? table.added : table.changed).push_back({.key = last.event.key, .row = last.event.after});
    }
  }
  return tables;
}

}  // namespace tailrace::sinks

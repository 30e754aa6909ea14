#include "stream/index/recent_entries.h"

#include <algorithm>

#include "model/row.h"

namespace tailrace::stream {
namespace {

using Item = RecentEntries::Item;

constexpr std::size_t kBlockBytes = std::size_t{64} * 1024;
constexpr std::size_t kMostHeadBytes = 6;  // Of an entry, before its row.

bool is_before(const Item& one, const Item& other) {
  return one.prefix != other.prefix ? one.prefix < other.prefix : one.key() < other.key();
}

bool is_not_before(const Item& one, const Item& other) { return !is_before(one, other); }

void sort_keeping_last(std::vector<Item>& items) {
  if (std::ranges::adjacent_find(items, is_not_before) == items.end()) return;
  std::ranges::reverse(items);
  std::ranges::stable_sort(items, is_before);
  items.erase(std::ranges::unique(items, {}, &Item::key).begin(), items.end());
}

std::vector<Item> united(const std::vector<Item>& older, const std::vector<Item>& newer) {
  std::vector<Item> both;
  both.reserve(older.size() + newer.size());
  std::ranges::set_union(newer, older, std::back_inserter(both),
                         [](const Item& one, const Item& other) { return is_before(one, other); });
  return both;
}

// What is sought is usually near the front.
std::span<const Item> from_key(std::span<const Item> items, const Item& sought) {
  const auto is_passed = [&](const Item& item) { return is_before(item, sought); };
  std::size_t step = 1;
  for (; step <= items.size() && is_passed(items[step - 1]); step *= 2) items = items.subspan(step);
  return {std::ranges::partition_point(items.first(std::min(step - 1, items.size())), is_passed),
          items.end()};
}

}  // namespace

void RecentEntries::Changes::put(TableId table, std::string_view key, const Entry& entry) {
  const std::size_t most = key.size() + kMostHeadBytes + entry.bytes.size();
  if (blocks_.empty() || blocks_.back()->size() + most > blocks_.back()->capacity()) {
    blocks_.emplace_back(std::make_shared<std::string>())->reserve(std::max(most, kBlockBytes));
    bytes_ += blocks_.back()->capacity();
  }
  std::string& block = *blocks_.back();
  const std::size_t start = block.size();
  entry.encode(block += key);
  tables_[table].push_back({.prefix = sort_prefix(key),
                            .bytes = block.data() + start,
                            .key_size = static_cast<std::uint32_t>(key.size()),
                            .value_size = static_cast<std::uint32_t>(block.size() - start - key.size())});
  ++count_;
  bytes_ += sizeof(Item);
}

// Each run is more than twice as long as the next, so there are few, and an item is seldom copied.
void RecentEntries::add(Changes changes) {
  blocks_.insert(blocks_.end(), changes.blocks_.begin(), changes.blocks_.end());
  count_ += changes.count_;
  bytes_ += changes.bytes_;
  for (auto& [table, run] : changes.tables_) {
    sort_keeping_last(run);
    std::vector<std::shared_ptr<const Run>>& runs = tables_[table];
    for (; !runs.empty() && runs.back()->size() <= 2 * run.size(); runs.pop_back())
      run = united(*runs.back(), run);
    runs.push_back(std::make_shared<const Run>(std::move(run)));
  }
}

std::vector<TableId> RecentEntries::tables() const {
  std::vector<TableId> ids;
  ids.reserve(tables_.size());
  for (const auto& [id, runs] : tables_) ids.push_back(id);
  return ids;
}

RecentEntries::Cursor::Cursor(const RecentEntries& entries, TableId table) {
  const auto found = entries.tables_.find(table);
  if (found == entries.tables_.end()) return;
  for (const std::shared_ptr<const Run>& run : found->second) rests_.emplace_back(*run);
  settle();
}

void RecentEntries::Cursor::next() {
  for (std::span<const Item>& rest : rests_) {
    if (!rest.empty() && (rest.data() == item_ || !is_before(*item_, rest[0]))) rest = rest.subspan(1);
  }
  settle();
}

void RecentEntries::Cursor::seek(std::string_view key) {
  if (item_ == nullptr) return;
  const Item sought{sort_prefix(key), key.data(), static_cast<std::uint32_t>(key.size())};
  if (!is_before(*item_, sought)) return;
  for (std::span<const Item>& rest : rests_) rest = from_key(rest, sought);
  settle();
}

void RecentEntries::Cursor::settle() {
  item_ = nullptr;
  for (const std::span<const Item> rest : rests_) {
    if (!rest.empty() && (item_ == nullptr || !is_before(*item_, rest[0]))) item_ = rest.data();
  }
}

}  // namespace tailrace::stream

#include "capture/wal/deferred_keys.h"

#include <algorithm>
#include <set>

namespace tailrace::capture::wal {
namespace {

constexpr std::size_t kBytesPerDeferredEntry = 150;

}  // namespace

bool is_deferrable(const db::TableInfo& table, const std::vector<std::string>& key) {
  const db::TableInfo alone{.keys = table.keys};  // No index covers its heirs.
  return alone.is_unique(key, false) && !alone.is_unique(key, true);
}

const DeferredKeys::Arrivals::value_type& DeferredKeys::KeyChanges::last() const {
  return *std::ranges::max_element(arrivals, {}, [](const auto& each) { return each.second.order; });
}

DeferredKeys::KeyChanges& DeferredKeys::changes_to(const std::string& key) {
  const auto [found, is_new] = keys_.try_emplace(key);
  if (is_new) bytes_ += kBytesPerDeferredEntry + key.size();
  return found->second;
}

// If an arrival equals the row that was there before, it does not matter which of the two has left.
std::string DeferredKeys::remove(const std::string& key, std::string_view row) {
  KeyChanges& changes = changes_to(key);
  const auto found = changes.arrivals.find(row);
  if (found == changes.arrivals.end()) {
    changes.is_vacated = true;
    return key;
  }
  std::string first_key = std::move(found->second.first_key);
  bytes_ -= kBytesPerDeferredEntry + row.size();
  changes.arrivals.erase(found);
  return first_key;
}

void DeferredKeys::add(const std::string& key, std::string row, ReportKind kind, std::string first_key) {
  bytes_ += kBytesPerDeferredEntry + row.size();
  changes_to(key).arrivals.emplace(std::move(row), Arrival{++added_, kind, std::move(first_key)});
}

// A move counts as one only from a key that stays empty to one that was empty.
std::string_view DeferredKeys::moved_from(const KeyChanges& changes) const {
  if (changes.arrivals.empty() || changes.is_vacated) return {};
  const auto first = keys_.find(changes.last().second.first_key);
  return first != keys_.end() && first->second.arrivals.empty() ? first->first : std::string_view();
}

void DeferredKeys::report(const std::function<void(const Report&)>& visit) const {
  std::set<std::string_view> moved;
  for (const auto& [key, changes] : keys_) moved.insert(moved_from(changes));
  for (const auto& [key, changes] : keys_) {
    if (changes.is_vacated && changes.arrivals.empty() && !moved.contains(key))
      visit({.kind = ReportKind::kGone, .schema = schema_->id, .key = key});
  }
  for (const auto& [key, changes] : keys_) {
    if (changes.arrivals.empty()) continue;
    const auto& [row, last] = changes.last();
    visit({.kind = last.kind, .schema = schema_->id, .key = key, .row = row, .old_key = moved_from(changes)});
  }
}

}  // namespace tailrace::capture::wal

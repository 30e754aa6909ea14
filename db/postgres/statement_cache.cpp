#include "db/postgres/statement_cache.h"

#include <fmt/core.h>

namespace tailrace::db::postgres {
namespace {

// A plan takes about a hundred times the size of its text.
constexpr std::size_t kMostPrepared = 2500;
constexpr std::size_t kMostPreparedBytes = std::size_t{1} << 20U;
constexpr std::chrono::seconds kSweepEvery(60);

}  // namespace

// A full cache keeps what it has. Tables are written in turns, so evicting the oldest would never hit.
StatementCache::Lookup StatementCache::find(const std::string& sql, std::uint64_t generation) {
  if (Clock::now() >= sweep_at_) sweep();
  auto found = entries_.find(sql);
  if (found == entries_.end()) {
    if (entries_.size() >= kMostPrepared || bytes_ + sql.size() > kMostPreparedBytes) return {};
    found = entries_.try_emplace(sql).first;
    bytes_ += sql.size();
  }
  Entry& entry = found->second;
  entry.is_used = true;
  if (!entry.name.empty() && entry.generation == generation) return {.name = entry.name, .is_new = false};
  if (!entry.name.empty()) stale_.push_back(entry.name);
  entry.name = fmt::format("tailrace_{}", ++names_);
  entry.generation = generation;
  return {.name = entry.name};
}

void StatementCache::forget(const std::set<std::string>& names) {
  if (names.empty()) return;
  for (auto& [sql, entry] : entries_) {
    if (names.contains(entry.name)) entry.name.clear();
  }
  std::erase_if(stale_, [&](const std::string& name) { return names.contains(name); });
}

void StatementCache::forget_all() {
  entries_.clear();
  stale_.clear();
  bytes_ = 0;
}

void StatementCache::sweep() {
  sweep_at_ = Clock::now() + kSweepEvery;
  for (auto each = entries_.begin(); each != entries_.end();) {
    Entry& entry = each->second;
    if (entry.is_used) {
      entry.is_used = false;
      ++each;
      continue;
    }
    if (!entry.name.empty()) stale_.push_back(entry.name);
    bytes_ -= each->first.size();
    each = entries_.erase(each);
  }
}

}  // namespace tailrace::db::postgres

#pragma once

#include <cstddef>
#include <cstdint>
#include <set>
#include <string_view>
#include <vector>

#include "model/schema.h"

namespace tailrace::db {

// A table whose primary key was dropped for a load, and is still to be built.
struct DeferredKey {
  std::uint32_t table_id = 0;
  TableName table;
  bool in_default_space = true;
  bool is_ours = false;  // The owner who asks has deferred it.
};

enum class KeyProgress : std::uint8_t {
  kMissing,     // Somebody's lock is in the way.
  kDuplicates,  // Some rows have the same key.
  kIndexed,     // Every write works, but a reader's lock keeps the index from becoming the primary key.
  kComplete,
};

// A longer encoded key may not fit an index, which would show only when that is built.
constexpr std::size_t kLongestDeferredKey = 1000;

// For an engine that loads a table faster without its primary key, even with the time to build that later.
// The table itself records that its key is deferred, and the catalog goes on reporting the key.
class KeyDeferring {
 public:
  virtual ~KeyDeferring() = default;

  // All of the database's. `owner` keeps sinks apart.
  virtual std::vector<DeferredKey> deferred_keys(std::string_view owner) = 0;
  // Outside a transaction: drops the keys, and returns deferred_keys(). It never waits for a lock. It passes
  // over a table that is in use or has been customised, and one whose key may equate values that differ.
  virtual std::vector<DeferredKey> defer_keys(const std::vector<TableName>& tables,
                                              std::string_view owner) = 0;
  // Outside a transaction: gives the table its key again, under its former name. It does not block readers,
  // and waits a few seconds at most for a lock. `so_far` is what the last call returned.
  virtual KeyProgress build_key(std::uint32_t table_id, KeyProgress so_far) = 0;
  // Leaves any one row under each key.
  virtual void remove_duplicates(std::uint32_t table_id) = 0;

  // This connection's writers only insert into these tables, so they must be given new rows only.
  [[nodiscard]] std::set<std::uint32_t>& tables_without_key() { return tables_without_key_; }

 private:
  std::set<std::uint32_t> tables_without_key_;
};

}  // namespace tailrace::db

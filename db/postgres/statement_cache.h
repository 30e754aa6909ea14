#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/system.h"

namespace tailrace::db::postgres {

// The names of the statements that one session has prepared. Each costs the server memory, so there are only
// so many.
class StatementCache {
 public:
  struct Lookup {
    std::string name;    // Empty if there is no room.
    bool is_new = true;  // The caller must prepare it, or else call forget().
  };

  // A statement that was prepared under another `generation` is replaced.
  Lookup find(const std::string& sql, std::uint64_t generation);
  // The server has not prepared these after all.
  void forget(const std::set<std::string>& names);
  // The server has lost them.
  void forget_all();

  // The names that the caller must deallocate, or else hand back.
  std::vector<std::string> take_stale() { return std::exchange(stale_, {}); }
  void hand_back(std::string name) { stale_.push_back(std::move(name)); }

 private:
  struct Entry {
    std::string name;
    std::uint64_t generation = 0;
    bool is_used = true;  // Since the last sweep.
  };

  void sweep();

  std::unordered_map<std::string, Entry> entries_;  // By their SQL.
  std::vector<std::string> stale_;
  std::size_t bytes_ = 0;
  std::uint64_t names_ = 0;
  Clock::time_point sweep_at_;
};

}  // namespace tailrace::db::postgres

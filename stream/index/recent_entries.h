#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "stream/index/entry.h"

namespace tailrace::stream {

// Entries of the row index that are only in memory, as a few sorted runs per table. Absent ones are among
// them. A copy shares their bytes, and does not see later changes.
class RecentEntries {
 public:
  struct Item {
    std::uint64_t prefix = 0;  // Of the key.
    const char* bytes = nullptr;
    std::uint32_t key_size = 0;
    std::uint32_t value_size = 0;

    [[nodiscard]] std::string_view key() const { return {bytes, key_size}; }
    [[nodiscard]] std::string_view value() const { return {bytes + key_size, value_size}; }
  };

  // Entries in the order in which they were put. The last one of a key counts.
  class Changes {
   public:
    void put(TableId table, std::string_view key, const Entry& entry);

    [[nodiscard]] const std::map<TableId, std::vector<Item>>& tables() const { return tables_; }
    [[nodiscard]] std::size_t count() const { return count_; }
    [[nodiscard]] std::size_t bytes() const { return bytes_; }

   private:
    friend class RecentEntries;
    std::map<TableId, std::vector<Item>> tables_;
    std::vector<std::shared_ptr<std::string>> blocks_;  // None grows past its first capacity.
    std::size_t count_ = 0;
    std::size_t bytes_ = 0;
  };

  // Walks the entries of one table in key order. It moves only forward, and lasts until the next add().
  class Cursor {
   public:
    Cursor(const RecentEntries& entries, TableId table);

    // Null at the end.
    [[nodiscard]] const Item* item() const { return item_; }
    void next();
    void seek(std::string_view key);

   private:
    void settle();

    std::vector<std::span<const Item>> rests_;  // Of each run, from old to new.
    const Item* item_ = nullptr;
  };

  void add(Changes changes);

  [[nodiscard]] bool empty() const { return tables_.empty(); }
  [[nodiscard]] std::vector<TableId> tables() const;
  // These two include entries that were replaced since.
  [[nodiscard]] std::size_t count() const { return count_; }
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

 private:
  using Run = std::vector<Item>;

  std::map<TableId, std::vector<std::shared_ptr<const Run>>> tables_;  // Each run is older than the next.
  std::vector<std::shared_ptr<std::string>> blocks_;
  std::size_t count_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace tailrace::stream

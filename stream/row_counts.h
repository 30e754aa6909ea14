#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/system.h"

namespace tailrace::stream {

// Counts equal rows, which may come in any order. It sorts them by their keys, and all but `memory_bytes` of
// them lie in a nameless file in `folder`. One thread uses it.
class RowCounts {
 public:
  using Visit = std::function<void(std::string_view key, std::string_view row, std::int64_t count)>;

  explicit RowCounts(std::filesystem::path folder, std::size_t memory_bytes = std::size_t{32} << 20U)
      : folder_(std::move(folder)), memory_bytes_(memory_bytes) {}

  // `count` may be zero or negative.
  void add(std::string_view key, std::string_view row, std::int32_t count);

  // Visits each key once and in order, with one of its rows and the sum of its counts. No add() may follow.
  void each(const Visit& visit);

 private:
  struct Block {
    std::uint64_t offset = 0;
    std::size_t size = 0;
  };
  struct Unsorted {
    std::uint64_t prefix = 0;
    std::size_t start = 0;
  };
  class RunReader;

  // Returns the lines that are in memory, in order, and leaves none there.
  std::string take_sorted();
  void spill();

  std::filesystem::path folder_;
  std::size_t memory_bytes_;
  std::string bytes_;
  std::vector<Unsorted> unsorted_;
  Descriptor file_;
  std::uint64_t file_bytes_ = 0;
  std::vector<std::vector<Block>> runs_;  // Each is sorted, and each of its blocks has whole lines.
};

}  // namespace tailrace::stream

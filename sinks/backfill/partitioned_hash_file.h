#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/system.h"
#include "model/event.h"

namespace tailrace::sinks {

// A hash for each key of a table, in any order. The keys are dealt into parts that each fit in memory, and
// all but a few megabytes lie in a nameless file. One thread uses it at a time.
class PartitionedHashFile {
 public:
  struct Line {
    std::string_view key;       // Alike on both sides.
    std::string_view spelling;  // The key as this side has it. Empty in a table without one.
    std::uint64_t hash = 0;     // Of the row.
  };

  explicit PartitionedHashFile(std::filesystem::path folder);

  void add(const Line& line);
  [[nodiscard]] bool empty() const { return bytes_ == 0; }
  // Gives back most of its memory, for a hash file that is kept for later.
  void shrink();

  void each(const std::function<void(const Line&)>& visit);
  // Fast for keys in the order of each() and compare().
  bool contains(std::string_view key);

  // Gets the line of `found` for a deleted row, and else that of `wanted`.
  using Differ = std::function<void(Label, const Line&)>;
  // Labels what would turn `found` into `wanted`.
  static LabelCounts compare(PartitionedHashFile& wanted, PartitionedHashFile& found, const Differ& differ,
                             const std::stop_token& stop);

 private:
  struct Part {
    std::string tail;
    std::vector<std::pair<std::uint64_t, std::size_t>> spilled;  // Offsets and sizes.
  };

  void spill(Part& part);
  // Sorted, and valid until another part is opened.
  const std::vector<Line>& open(std::size_t number);

  std::filesystem::path folder_;
  std::vector<Part> parts_;
  std::uint64_t bytes_ = 0;
  Descriptor file_;
  std::uint64_t file_bytes_ = 0;
  std::size_t open_number_ = SIZE_MAX;
  std::string open_bytes_;
  std::vector<Line> open_lines_;
};

}  // namespace tailrace::sinks

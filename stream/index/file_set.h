#pragma once

#include <map>
#include <memory>
#include <vector>

#include "stream/index/sorted_file.h"

namespace tailrace::stream {

// The sorted files of a row index at one moment. They stay readable as long as this does.
struct FileSet {
  struct Member {
    // Orders the files by age. A merged file has that of its newest input.
    std::uint64_t generation = 0;
    std::shared_ptr<const SortedFile> file;
  };
  using Sought = SortedFile::Sought;
  using Found = SortedFile::Found;

  // Null if the file has no entries of the table that count.
  [[nodiscard]] const SortedFile::Section* section(const Member& member, TableId table) const;
  [[nodiscard]] bool has(TableId table) const;
  // Appends a cursor for each file with entries of the table, from new to old.
  void add_layers(TableId table, LayeredCursor::Layers& layers) const;
  // Finds the newest entry of each of the sorted keys, tombstones included. It sets their prefixes and
  // hashes.
  void find(TableId table, std::vector<Sought> sought, const Found& found) const;

  // The set of `count` files from `first` on.
  [[nodiscard]] FileSet part(std::size_t first, std::size_t count) const;
  [[nodiscard]] std::uint64_t bytes() const;

  std::vector<Member> members;  // From old to new.
  // A table's entries do not count in files up to this generation.
  std::map<TableId, std::uint64_t> erased_through;
};

}  // namespace tailrace::stream

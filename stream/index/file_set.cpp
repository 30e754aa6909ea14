#include "stream/index/file_set.h"

#include <algorithm>

#include "model/row.h"

namespace tailrace::stream {

const SortedFile::Section* FileSet::section(const Member& member, TableId table) const {
  const auto found = member.file->sections().find(table);
  if (found == member.file->sections().end()) return nullptr;
  const auto erased = erased_through.find(table);
  return erased != erased_through.end() && member.generation <= erased->second ? nullptr : &found->second;
}

bool FileSet::has(TableId table) const {
  return std::ranges::any_of(members, [&](const Member& each) { return section(each, table) != nullptr; });
}

void FileSet::add_layers(TableId table, LayeredCursor::Layers& layers) const {
  for (std::size_t at = members.size(); at-- > 0;) {
    if (const SortedFile::Section* const entries = section(members[at], table))
      layers.push_back(std::make_unique<SortedFile::Cursor>(*members[at].file, *entries));
  }
}

void FileSet::find(TableId table, std::vector<Sought> sought, const Found& found) const {
  for (Sought& each : sought) {
    each.prefix = sort_prefix(each.key);
    each.hash = SortedFile::hash(each.key);
  }
  for (std::size_t at = members.size(); at-- > 0 && !sought.empty();) {
    const SortedFile::Section* const entries = section(members[at], table);
    if (entries == nullptr) continue;
    if (!SortedFile::Cursor(*members[at].file, *entries).find(sought, found)) return;
    std::erase_if(sought, [](const Sought& each) { return each.is_found; });
  }
}

FileSet FileSet::part(std::size_t first, std::size_t count) const {
  const std::span<const Member> chosen = std::span(members).subspan(first, count);
  return {.members = {chosen.begin(), chosen.end()}, .erased_through = erased_through};
}

std::uint64_t FileSet::bytes() const {
  std::uint64_t sum = 0;
  for (const Member& member : members) sum += member.file->record().bytes;
  return sum;
}

}  // namespace tailrace::stream

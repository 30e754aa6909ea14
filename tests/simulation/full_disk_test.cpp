// A store goes on by itself after a full disk, however soon the next one comes.
// It needs the simulation's syncs, as /dev/full refuses real ones.

#include <fcntl.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include "base/system.h"
#include "stream/checkpoint.h"
#include "stream/rocksdb/store.h"
#include "tests/support/errors.h"
#include "tests/support/folder.h"

namespace tailrace::test {
namespace {

// The descriptors of this process for files in `folder` with that ending.
std::vector<int> open_files(const std::filesystem::path& folder, std::string_view ending) {
  std::vector<int> found;
  for (const std::filesystem::path& link : std::filesystem::directory_iterator("/proc/self/fd")) {
    std::error_code is_closed;
    const std::filesystem::path file = std::filesystem::read_symlink(link, is_closed);
    if (file.parent_path() == folder && file.extension() == ending)
      found.push_back(std::stoi(link.filename()));
  }
  return found;
}

// Waits for a journal that has room, and takes it away.
void fill_disk(const std::filesystem::path& folder) {
  while (open_files(folder, ".log").empty()) pause_for(Duration(5), {});
  const Descriptor full = Descriptor::open("/dev/full", O_WRONLY);
  for (const int journal : open_files(folder, ".log")) ASSERT_EQ(dup2(full.get(), journal), journal);
}

TEST(FullDisk, AStoreWithNothingToFlushSurvivesIt) {
  const Folder folder;
  const std::filesystem::path path = folder / "store";
  {
    stream::Store store(path, stream::Access::kWrite);
    const auto write = [&] { store.write(stream::Family::kIndex, "key", "value"); };
    fill_disk(path);
    ASSERT_TRUE(fails(Fault::kTransient, "free some disk space", write));
    while (fails(Fault::kTransient, "free some disk space", write)) pause_for(Duration(5), {});
    write();
  }
  EXPECT_EQ(stream::Store(path, stream::Access::kRead).get(stream::Family::kIndex, "key"), "value");
}

TEST(FullDisk, ASortedFileThatCouldNotBeRecordedIsRemoved) {
  const Folder folder;
  const std::filesystem::path path = folder / "stream";
  stream::Stream stream(path, stream::Access::kWrite, {.fewest_to_hold = 1, .fewest_for_files = 1});
  stream::Checkpoint checkpoint(stream, 0);
  checkpoint.put_entry(1, "key", {.form = stream::Entry::Form::kRow, .schema = 1, .bytes = "row"});
  checkpoint.table(1).counts[Label::kNew] = 1;
  checkpoint.commit(true);
  const auto flush = [&] { stream.write_back().flush(); };
  fill_disk(path);
  ASSERT_TRUE(fails(Fault::kTransient, "free some disk space", flush));
  while (fails(Fault::kTransient, "free some disk space", flush)) pause_for(Duration(5), {});
  int sorted_files = 0;
  for (const std::filesystem::path& file : std::filesystem::directory_iterator(path))
    sorted_files += file.extension() == stream::SortedFile::kEnding ? 1 : 0;
  EXPECT_EQ(sorted_files, 1);
}

}  // namespace
}  // namespace tailrace::test

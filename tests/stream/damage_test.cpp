// A store that has lost anything durable says so, and one that has lost only a write under way opens.

#include <gtest/gtest.h>

#include <atomic>
#include <fstream>
#include <future>
#include <map>

#include "base/system.h"
#include "stream/rocksdb/durability_manifest.h"
#include "stream/rocksdb/store.h"
#include "tests/support/errors.h"
#include "tests/support/folder.h"

namespace tailrace::test {
namespace {

struct DamagedStores : testing::Test {
  using Path = std::filesystem::path;
  using Family = stream::Family;
  using Access = stream::Access;
  using Store = stream::Store;

  static std::string bytes_of(const Path& file) { return read_file(file, SIZE_MAX); }
  static void replace(const Path& file, const std::string& bytes) { std::ofstream(file) << bytes; }

  static std::string flipped(std::string bytes, std::size_t at) {
    bytes[at] = static_cast<char>(~bytes[at]);
    return bytes;
  }

  [[nodiscard]] std::map<std::string, std::string> files(std::string_view part = {}) const {
    std::map<std::string, std::string> found;
    for (const Path& file : std::filesystem::directory_iterator(path)) {
      if (file.filename().string().find(part) != std::string::npos) found[file] = bytes_of(file);
    }
    return found;
  }

  [[nodiscard]] std::string contents(Access access) const {
    const Store store(path, access);
    std::string all;
    for (const Family family : {Family::kMeta, Family::kIndex, Family::kSeen}) {
      for (auto cursor = store.with_prefix(family, "k"); cursor.valid(); cursor.next())
        all.append(cursor.key()).append("=").append(digest(cursor.value(), 4)).append(" ");
    }
    return all;
  }

  // RocksDB may add to its manifest after our last write, and to lose that is no damage.
  void fill() const {
    for (int tries = 0; tries < 20; ++tries) {
      std::filesystem::remove_all(path);
      fill_once();
      const stream::DurabilityManifest durability =
          stream::DurabilityManifest::read(path).value_or(stream::DurabilityManifest());
      if (file_size(path / durability.manifest) == durability.manifest_bytes) return;
    }
    FAIL() << "the witness never has the whole manifest";
  }

  // Leaves sorted files, two journals that are both needed, and a manifest that ends with a compaction.
  void fill_once() const {
    Store(path, Access::kWrite).write(Family::kMeta, "k1", "in a file");
    Store store(path, Access::kWrite);
    store.write(Family::kIndex, "k2", "in the first journal");
    const std::size_t files_before = files(".sst").size();
    store.write(Family::kSeen, "k3", std::string(std::size_t{9} << 19U, 'x'));
    store.write(Family::kMeta, "k4", "in the second journal");
    while (files(".sst").size() == files_before) pause_for(Duration(5), {});
    store.compact_range(Family::kSeen, "k3", "k3");
    store.write(Family::kMeta, "k6", "last");
  }

  // Nothing for `bytes` removes the file.
  [[nodiscard]] testing::AssertionResult is_reported(const Path& file,
                                                     const std::optional<std::string>& bytes,
                                                     Access access) const {
    const std::string whole = bytes_of(file);
    std::filesystem::remove(file);
    if (bytes) replace(file, *bytes);
    testing::AssertionResult result =
        fails(Fault::kOperatorAction, "resync --all", [&] { return contents(access); });
    replace(file, whole);
    return result << " for " << file << " of " << bytes.value_or("").size() << " bytes";
  }

  Folder folder;
  Path path = folder / "store";
};

TEST_F(DamagedStores, AFileThatIsMissingOrCutShortIsReportedAndNothingElseIsLost) {
  fill();
  ASSERT_EQ(files(".log").size(), 2U);
  const std::string whole = contents(Access::kRead);
  for (const char* part : {".log", "MANIFEST", "CURRENT", "WITNESS", ".sst"}) {
    for (const auto& [file, bytes] : files(part)) {
      for (const Access access : {Access::kRead, Access::kWrite}) {
        EXPECT_TRUE(is_reported(file, std::nullopt, access));
        for (const std::size_t size : {std::size_t{0}, bytes.size() / 2, bytes.size() - 1})
          EXPECT_TRUE(is_reported(file, bytes.substr(0, size), access));
      }
    }
  }
  EXPECT_EQ(contents(Access::kWrite), whole);
}

TEST_F(DamagedStores, AFlippedByteInAJournalOrTheManifestIsReported) {
  constexpr std::size_t kPlacesInALargeFile = 20;
  fill();
  for (const char* part : {".log", "MANIFEST", "CURRENT", "WITNESS"}) {
    for (const auto& [file, bytes] : files(part)) {
      const std::size_t step = bytes.size() < 4096 ? 3 : bytes.size() / kPlacesInALargeFile;
      for (std::size_t at = 0; at < bytes.size(); at += step)
        EXPECT_TRUE(is_reported(file, flipped(bytes, at), Access::kWrite)) << " at " << at;
    }
  }
}

// Some bytes of such a file are padding.
TEST_F(DamagedStores, AFlippedByteInASortedFileIsNeverMisread) {
  Store(path, Access::kWrite).write(Family::kIndex, "k", "a value");
  const std::string whole = contents(Access::kWrite);
  std::size_t reported = 0;
  for (const auto& [file, bytes] : files(".sst")) {
    for (std::size_t at = 0; at < bytes.size(); at += 5) {
      if (is_reported(file, flipped(bytes, at), Access::kRead)) {
        ++reported;
        continue;
      }
      replace(file, flipped(bytes, at));
      EXPECT_EQ(contents(Access::kRead), whole) << file << " at " << at;
      replace(file, bytes);
    }
  }
  EXPECT_GT(reported, 300U);
}

TEST_F(DamagedStores, AWriteThatACrashHasTornIsDropped) {
  const std::vector<std::function<void(std::string&, std::size_t)>> tears = {
      [](std::string& journal, std::size_t start) { journal.resize(start + 3); },
      [](std::string& journal, std::size_t) { journal.pop_back(); },
      [](std::string& journal, std::size_t start) { journal.replace(start, 4096, 4096, '\0'); },
      [](std::string& journal, std::size_t start) { journal.replace(start + 50'000, 4096, 4096, '\0'); },
      [](std::string& journal, std::size_t start) { journal.replace(start, 4096, 4096, '?'); }};
  for (const auto& tear : tears) {
    std::filesystem::remove_all(path);
    auto store = std::make_unique<Store>(path, Access::kWrite);
    store->write(Family::kMeta, "k1", "durable");
    const std::string before = contents(Access::kRead);
    const std::string durability = bytes_of(path / "WITNESS");
    const auto [file, synced] = *files(".log").begin();
    store->write(Family::kIndex, "k2", std::string(100'000, 'x'));
    store.reset();
    std::string journal = bytes_of(file);
    tear(journal, synced.size());
    replace(file, journal);
    replace(path / "WITNESS", durability);
    EXPECT_EQ(contents(Access::kRead), before);
    Store(path, Access::kWrite).write(Family::kIndex, "k3", "later");
    EXPECT_EQ(contents(Access::kWrite), before + "k3=" + digest("later", 4) + " ");
  }
}

TEST_F(DamagedStores, ADurabilityManifestThatACrashHasLeftBehindIsEnough) {
  Store(path, Access::kWrite).write(Family::kMeta, "k0", "first");
  const std::string early = bytes_of(path / "WITNESS");
  fill_once();
  const std::string whole = contents(Access::kRead);
  replace(path / "WITNESS", early);
  EXPECT_EQ(contents(Access::kWrite), whole);
}

// Each start moves the last journal's contents into a sorted file, and deletes the journal.
TEST_F(DamagedStores, AReaderBesideAStartingWriterSeesEveryEarlierWriteOrFails) {
  std::atomic<int> written = 0;
  std::future<void> writer = std::async(std::launch::async, [&] {
    for (; written < 60; ++written)
      Store(path, Access::kWrite).write(Family::kMeta, "k" + std::to_string(written), "value");
  });
  const auto read = [&] {
    const int earlier = written;
    std::string seen;
    try {
      seen = contents(Access::kRead);
    } catch (const Error&) {
      return false;
    }
    for (int key = 0; key < earlier; ++key)
      EXPECT_NE(seen.find("k" + std::to_string(key) + "="), std::string::npos) << key << " of " << earlier;
    return true;
  };
  while (writer.wait_for(Duration(0)) != std::future_status::ready) read();
  writer.get();
  EXPECT_TRUE(read());
}

TEST_F(DamagedStores, ACrashWhileTheStoreIsMadeLeavesANewOne) {
  EXPECT_EQ(contents(Access::kWrite), "");
  std::filesystem::remove(path / "WITNESS");
  EXPECT_FALSE(stream::DurabilityManifest::read(path).has_value());
  EXPECT_EQ(contents(Access::kWrite), "");
}

TEST_F(DamagedStores, ALaterFormatIsRefusedAndLeftAlone) {
  fill();
  replace(path / "WITNESS", "format 99\nand whatever that has");
  const auto before = files();
  for (const Access access : {Access::kRead, Access::kWrite})
    EXPECT_TRUE(fails(Fault::kOperatorAction, "has format 99", [&] { return contents(access); }));
  EXPECT_TRUE(files() == before);
}

}  // namespace
}  // namespace tailrace::test

// The row index's sorted files: their compaction, their copies, and damage to them.

#include <gtest/gtest.h>
#include <malloc.h>

#include <fstream>
#include <map>

#include "merge/merger.h"
#include "stream/index/snapshot.h"
#include "tests/support/errors.h"
#include "tests/support/events.h"
#include "tests/support/folder.h"

namespace tailrace::test {
namespace {

// Each batch becomes a file.
struct SortedFiles : testing::Test {
  using Rows = std::map<std::string, std::string>;

  SortedFiles() {
    open();
    items = *stream->catalog().add(table_of("items", {"name"}));
    others = *stream->catalog().add(table_of("others", {"name"}));
  }

  void open(std::string_view name = "stream", stream::Access access = stream::Access::kWrite) {
    stream.reset();
    stream = std::make_unique<stream::Stream>(folder / name, access, limits);
  }

  void merge(const std::function<void(ReportBatch&)>& fill) const {
    ReportBatch batch;
    batch.origin({});
    fill(batch);
    merge::Merger(*stream, nullptr, {}).merge(batch);
    stream->write_back().flush();
  }

  // An empty text deletes the rows.
  void set(const Schema& schema, int first, int last, const std::string& text, int step = 1) {
    merge([&](ReportBatch& batch) {
      for (int id = first; id <= last; id += step) {
        if (text.empty()) {
          batch.gone(schema.id, key_of(id));
          model[schema.id].erase(key_of(id));
        } else {
          batch.row(schema.id, key_of(id),
                    model[schema.id][key_of(id)] = row_of({Value::integer(id), Value::text(text)}));
        }
      }
    });
  }

  void reset(const Schema& schema) {
    merge([&](ReportBatch& batch) { batch.reset(schema.id); });
    model[schema.id].clear();
  }

  static Rows rows_in(const stream::RowIndex& index, const Schema& schema) {
    Rows rows;
    index.each(schema.table_id, {}, [&](std::string_view key, const stream::Entry& entry) {
      return rows.emplace(key, entry.bytes).second;
    });
    return rows;
  }

  [[nodiscard]] bool is_right() {
    return rows_in(stream->index(), items) == model[items.id] &&
           rows_in(stream->index(), others) == model[others.id];
  }

  [[nodiscard]] std::vector<std::filesystem::path> files() const {
    stream->await_compactions({});
    std::vector<std::filesystem::path> found;
    for (const std::filesystem::path& file : std::filesystem::directory_iterator(folder / "stream")) {
      if (file.extension() == ".rows") found.push_back(file);
    }
    return found;
  }

  Folder folder;
  stream::WriteBackLimits limits{.fewest_to_hold = 1, .fewest_for_files = 1};
  std::unique_ptr<stream::Stream> stream;
  Schema items;
  Schema others;
  std::map<SchemaId, Rows> model;
};

TEST_F(SortedFiles, KeysAreFoundAcrossBlocksPartitionsAndFiles) {
  set(items, 0, 12'000, std::string(400, 'a'), 2);
  set(others, 0, 50, std::string(5000, 'b'));
  set(items, 3, 12'000, "c", 7);
  set(items, 0, 12'000, "", 11);
  ASSERT_EQ(files().size(), 4U);
  EXPECT_TRUE(is_right());
  for (const int step : {1, 13, 2999}) {
    std::vector<std::string> keys;
    Rows expected;
    for (int id = 0; id < 12'100; id += step) {
      keys.push_back(key_of(id));
      if (model[items.id].contains(keys.back())) expected[keys.back()] = model[items.id][keys.back()];
    }
    const std::vector<std::string_view> sought(keys.begin(), keys.end());
    Rows found;
    const auto note = [&](std::size_t at, const stream::Entry& entry) {
      return found.emplace(keys[at], entry.bytes).second;
    };
    stream->index().find(items.table_id, sought, note);
    EXPECT_TRUE(std::exchange(found, {}) == expected) << step;
    std::vector<bool> gaps;
    stream->index().find_run(items.table_id, sought, note, gaps);
    EXPECT_TRUE(found == expected) << step;
  }
}

TEST_F(SortedFiles, NewRowsAreNotWrittenAgainUntilTheFilesAreTooMany) {
  limits.compaction.most_files = 6;
  open();
  set(items, 1, 1000, "first");
  const std::filesystem::path largest = files().at(0);
  for (int id = 1; id <= 20; ++id) {
    set(items, id, id, "");
    set(others, id, id, "new");
    EXPECT_LE(files().size(), 6U);
  }
  EXPECT_TRUE(exists(largest));
  open();
  EXPECT_TRUE(is_right());
}

TEST_F(SortedFiles, ReplacedAndErasedRowsGiveTheirSpaceBack) {
  limits.compaction.background_bytes = 0;
  open();
  set(items, 1, 1000, "v0");
  const stream::Snapshot snapshot(*stream);
  const Rows first = model[items.id];
  for (int version = 1; version < 9; ++version) {
    set(items, 1, 1000, "v" + std::to_string(version));
    EXPECT_LE(files().size(), 3U);
  }
  EXPECT_TRUE(is_right());
  reset(items);
  EXPECT_TRUE(files().empty());
  EXPECT_TRUE(rows_in(snapshot.index(), items) == first);
}

TEST_F(SortedFiles, AFewLargeRowsThatChangeOftenGiveTheirSpaceBack) {
  set(items, 1, 2000, "small");
  for (char version = 'a'; version < 'k'; ++version) {
    set(items, 1, 5, std::string(20'000, version));
    EXPECT_LE(files().size(), 3U);
  }
  EXPECT_TRUE(is_right());
}

TEST_F(SortedFiles, ACompactionThatWasPutOffIsDoneOnceAllIsCalm) {
  for (int id = 1; id <= 5; ++id) set(items, id, id, "new");
  limits.compaction.most_files = 2;
  open();
  stream->write_back().flush_if_calm();
  EXPECT_EQ(files().size(), 2U);
  EXPECT_TRUE(is_right());
}

TEST_F(SortedFiles, AWalkHoldsOneLargeRowAtATime) {
  constexpr std::size_t kRowBytes = std::size_t{2} << 20U;
  for (int first = 0; first < 8; ++first) {
    merge([&](ReportBatch& batch) {
      for (int id = first; id < 32; id += 8) {
        const std::string text(id / 8 == 1 ? kRowBytes : 10, static_cast<char>('a' + first));
        batch.row(items.id, key_of(id),
                  model[items.id][key_of(id)] = row_of({Value::integer(id), Value::text(text)}));
      }
    });
  }
  open();  // RocksDB then has no work of its own left.
  ASSERT_EQ(files().size(), 8U);
  EXPECT_TRUE(is_right());
  const auto allocated = [] { return mallinfo2().uordblks + mallinfo2().hblkhd; };
  const std::size_t before = allocated();
  stream->index().each(items.table_id, {}, [&](std::string_view, const stream::Entry&) {
    EXPECT_LT(allocated(), before + (4 * kRowBytes));
    return true;
  });
}

TEST_F(SortedFiles, AnErasedTableStaysErasedInFilesThatItShares) {
  limits.compaction = {.most_files = 2, .background_bytes = 0};
  open();
  set(others, 1, 3000, "stays");
  for (int round = 0; round < 12; ++round) {
    set(items, 10 * round, (10 * round) + 5, "goes");
    set(others, round, round, "changed");
    reset(items);
    set(items, round, round, "comes");
    if (round % 3 == 0) open();
    EXPECT_TRUE(is_right()) << round;
  }
}

TEST_F(SortedFiles, AnEarlierFormatsEntriesMoveOutOfTheStoreInSteps) {
  limits = {.fewest_to_hold = SIZE_MAX};
  open();
  set(items, 1, 2000, "stored");
  set(others, 1, 2000, "stored");
  ASSERT_TRUE(files().empty());
  limits = {.fewest_to_hold = 1, .fewest_for_files = 1, .stored_bytes = 10'000};
  open();
  set(items, 1, 2000, "newer", 50);
  EXPECT_GT(files().size(), 3U);
  EXPECT_TRUE(is_right());
  stream.reset();
  const stream::Store store(folder / "stream", stream::Access::kRead);
  EXPECT_FALSE(stream::Store::Cursor(store, stream::Family::kIndex, {}, "\xff").valid());
}

TEST_F(SortedFiles, ABackupAndAReaderKeepTheirFiles) {
  set(items, 1, 100, "kept");
  const Rows kept = model[items.id];
  stream->copy_to(folder / "backup");
  const stream::Stream reader(folder / "stream", stream::Access::kRead);
  reset(items);
  ASSERT_TRUE(files().empty());
  EXPECT_EQ(rows_in(reader.index(), items), kept);
  open("backup");
  EXPECT_EQ(rows_in(stream->index(), items), kept);
}

TEST_F(SortedFiles, APurgeTakesValuesOutOfThem) {
  set(items, 1, 100, "secret");
  set(items, 1, 10, "");
  set(others, 1, 1000, "public");
  stream->erase_columns(items.table_id, {{.id = 2}});
  for (const std::filesystem::path& file : files())
    EXPECT_EQ(read_file(file, SIZE_MAX).find("secret"), std::string::npos);
  EXPECT_EQ(rows_in(stream->index(), items).size(), 90U);
  EXPECT_TRUE(rows_in(stream->index(), others) == model[others.id]);
  for (const std::string& event : events_of(*stream)) ASSERT_EQ(event.find("secret"), std::string::npos);
}

TEST_F(SortedFiles, AnyDamageIsReported) {
  set(items, 1, 150, "a row");
  const std::filesystem::path file = files().at(0);
  const std::string whole = read_file(file, SIZE_MAX);
  const auto is_reported = [&] {
    return fails(Fault::kOperatorAction, "is damaged: " + file.filename().string(), [&] {
      open("stream", stream::Access::kRead);
      return is_right();
    });
  };
  for (std::size_t at = 0; at < whole.size(); at += at + 100 < whole.size() ? 97U : 5U) {
    std::string flipped = whole;
    flipped[at] = static_cast<char>(~flipped[at]);
    std::ofstream(file) << flipped;
    EXPECT_TRUE(is_reported()) << at;
  }
  std::ofstream(file) << whole.substr(0, whole.size() - 1);
  EXPECT_TRUE(is_reported());
  std::filesystem::remove(file);
  EXPECT_TRUE(is_reported());
}

}  // namespace
}  // namespace tailrace::test

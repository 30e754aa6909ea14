// The row index, while some of its entries are only in memory.

#include <gtest/gtest.h>

#include <fstream>
#include <map>
#include <random>

#include "stream/index/snapshot.h"
#include "tests/support/events.h"
#include "tests/support/folder.h"

namespace tailrace::test {
namespace {

using Contents = std::map<std::string, std::string>;  // Encoded entries, by key.

std::string encoded(const stream::Entry& entry) {
  std::string out;
  entry.encode(out);
  return out;
}

// Holds every checkpoint's entries until it is told otherwise.
struct HeldEntries : testing::Test {
  HeldEntries() {
    open("stream");
    schema = *stream->catalog().add(table_of("items", {"name"}));
  }

  // Closing a stream stores no entry, so it is as good as a crash.
  void open(std::string_view name) {
    stream.reset();
    stream = std::make_unique<stream::Stream>(folder / name, stream::Access::kWrite, limits);
  }

  // An empty text deletes the row.
  void change(const std::map<int, std::string>& rows) {
    static constexpr Origin kOrigin;
    stream::Checkpoint checkpoint(*stream, 0);
    for (const auto& [id, text] : rows) {
      const std::string row = text.empty() ? "" : row_of({Value::integer(id), Value::text(text)});
      checkpoint.add(schema, kOrigin,
                     {.label = text.empty() ? Label::kDeleted : Label::kNew,
                      .schema = schema.id,
                      .key = key_of(id),
                      .after = row});
      const stream::Entry entry =
          text.empty() ? stream::Entry() : stream::Entry{stream::Entry::Form::kRow, schema.id, row};
      checkpoint.put_entry(schema.table_id, key_of(id), entry);
      model[key_of(id)] = encoded(entry);
    }
    checkpoint.commit(true);
    std::erase_if(model, [](const auto& each) { return each.second.empty(); });
  }

  [[nodiscard]] Contents walk(const stream::RowIndex& index, std::string_view from = {}) const {
    Contents found;
    index.each(schema.table_id, from, [&](std::string_view key, const stream::Entry& entry) {
      EXPECT_TRUE(found.empty() || found.rbegin()->first < key);
      found.emplace(key, encoded(entry));
      return true;
    });
    return found;
  }

  void expect_lookups_to_agree(const std::vector<std::string>& sought) const {
    const std::vector<std::string_view> keys(sought.begin(), sought.end());
    Contents expected;
    std::vector<bool> expected_gaps;
    for (std::size_t at = 0; at < sought.size(); ++at) {
      if (model.contains(sought[at])) expected.insert(*model.find(sought[at]));
      expected_gaps.push_back(at > 0 && model.upper_bound(sought[at - 1]) != model.lower_bound(sought[at]));
    }
    Contents found;
    const auto note = [&](std::size_t at, const stream::Entry& entry) {
      return found.emplace(keys[at], encoded(entry)).second;
    };
    stream->index().find(schema.table_id, keys, note);
    EXPECT_EQ(std::exchange(found, {}), expected);
    std::vector<bool> gaps;
    stream->index().find_run(schema.table_id, keys, note, gaps);
    EXPECT_EQ(found, expected);
    EXPECT_EQ(gaps, expected_gaps);
  }

  [[nodiscard]] bool is_holding() const { return !stream->write_back().entries().empty(); }

  Folder folder;
  stream::WriteBackLimits limits{.fewest_to_hold = 1, .fewest_for_files = 1};
  std::unique_ptr<stream::Stream> stream;
  Schema schema;
  Contents model;
};

TEST_F(HeldEntries, EveryWayOfReadingAgreesWithAMap) {
  std::mt19937 random(7);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same history in each run.
  const auto below = [&](int limit) { return static_cast<int>(random() % static_cast<unsigned>(limit)); };
  for (int step = 0; step < 200; ++step) {
    SCOPED_TRACE("step " + std::to_string(step));
    const int ids = 100 + (4 * step);
    std::map<int, std::string> rows;
    for (int left = 1 << below(8); left > 0; --left)
      rows[below(ids)] = below(3) == 0 ? "" : std::to_string(step);
    change(rows);
    if (below(3) == 0) stream->write_back().flush();
    limits.fewest_for_files = below(2) == 0 ? 1 : SIZE_MAX;
    limits.compaction = {.most_files = std::size_t{1} << below(4),
                         .background_bytes = below(2) == 0 ? 0U : 1U << 20U};
    limits.fewest_to_hold = below(2) == 0 ? 1 : 30;
    limits.stored_bytes = below(2) == 0 ? 300 : 1U << 20U;
    if (below(8) == 0) open("stream");

    const std::string from = key_of(below(ids));
    ASSERT_EQ(walk(stream->index(), from), Contents(model.lower_bound(from), model.end()));
    std::vector<std::string> sought;
    for (int id = below(50), stride = 1 + below(20); id < ids + 50; id += 1 + below(stride))
      sought.push_back(key_of(id));
    expect_lookups_to_agree(sought);
  }
}

TEST_F(HeldEntries, TheyOutliveTheirEventsAndACrash) {
  change({{1, "a"}, {2, "b"}});
  change({{2, "c"}});
  ASSERT_TRUE(is_holding());
  stream->log().trim({.max_bytes = 0}, 2, 0);
  ASSERT_EQ(stream->log().head().trimmed, 2U);
  open("stream");
  EXPECT_EQ(walk(stream->index()), model);
}

TEST_F(HeldEntries, OneThatNoEventTellsIsNotUndoneByACrash) {
  change({{1, "a"}, {2, "b"}});
  const stream::Entry unsure{stream::Entry::Form::kUnsureRow, schema.id, "other"};
  stream::Checkpoint checkpoint(*stream, 0);
  checkpoint.put_unlogged_entry(schema.table_id, key_of(1), unsure);
  checkpoint.commit(true);
  model[key_of(1)] = encoded(unsure);
  change({{3, "c"}});
  EXPECT_EQ(walk(stream->index()), model);
  open("stream");
  EXPECT_EQ(walk(stream->index()), model);
}

TEST_F(HeldEntries, AnErasedTableStaysErased) {
  change({{1, "a"}, {2, "b"}});
  stream::Checkpoint checkpoint(*stream, 0);
  checkpoint.erase_entries(schema.table_id);
  checkpoint.commit(true);
  model.clear();
  change({{3, "c"}});
  open("stream");
  EXPECT_EQ(walk(stream->index()), model);
}

TEST_F(HeldEntries, ASnapshotAndABackupHaveThemAsTheyWere) {
  change({{1, "a"}, {2, "b"}});
  const Contents before = model;
  stream->copy_to(folder / "backup");
  {
    const stream::Snapshot snapshot(*stream);
    change({{1, ""}, {3, "c"}});
    stream->write_back().flush();
    EXPECT_EQ(walk(snapshot.index()), before);
  }
  open("backup");
  EXPECT_EQ(walk(stream->index()), before);
}

TEST_F(HeldEntries, TheyAreStoredAtEitherLimitAndWhenAllIsCalm) {
  const auto checkpoints_until_stored = [&](stream::WriteBackLimits chosen) {
    limits = chosen;
    open("stream");
    int count = 1;
    for (change({{0, std::string(100'000, 'x')}}); is_holding() && count < 10; ++count)
      change({{count, std::string(100'000, 'x')}});
    return count;
  };
  EXPECT_EQ(checkpoints_until_stored({.fewest_to_hold = 1, .bytes = 250'000}), 3);
  EXPECT_EQ(checkpoints_until_stored({.fewest_to_hold = 1, .log_bytes = 450'000}), 5);
  EXPECT_EQ(checkpoints_until_stored({.fewest_to_hold = 2}), 1);
  change({{1, "a"}, {2, "b"}});
  stream->write_back().flush_if_calm();
  change({{3, "c"}});
  EXPECT_TRUE(is_holding());
  stream->write_back().flush_if_calm();
  EXPECT_FALSE(is_holding());
  EXPECT_EQ(walk(stream->index()), model);
}

TEST_F(HeldEntries, AFileThatACrashHasLeftIsRemovedAndNotWrittenThrough) {
  std::ofstream(folder / "live") << "kept";
  for (const char* name : {"0.draft", "000001.rows"})
    std::filesystem::create_hard_link(folder / "live", folder / "stream" / name);
  change({{1, "a"}});
  open("stream");
  EXPECT_EQ(std::filesystem::hard_link_count(folder / "live"), 1U);
  EXPECT_EQ(walk(stream->index()), model);
  EXPECT_EQ(read_file(folder / "live", 100), "kept");
}

}  // namespace
}  // namespace tailrace::test

#include <gtest/gtest.h>

#include <map>
#include <numeric>
#include <random>
#include <string>

#include "capture/keyless/pending_rows.h"
#include "stream/row_counts.h"
#include "tests/support/folder.h"

namespace tailrace::capture {
namespace {

using CountsByKey = std::map<std::string, std::int64_t>;

TEST(RowCounts, SumsEachKeyOverManyRunsAndInOrder) {
  const test::Folder folder;
  stream::RowCounts counts(folder / "", 100'000);
  CountsByKey expected;
  std::mt19937 random(19);  // NOLINT(cert-msc32-c,cert-msc51-cpp): a failure must repeat.
  for (int line = 0; line < 20'000; ++line) {
    const std::string key = "same start " + std::to_string(random() % 3000);
    const int change = static_cast<int>(random() % 3) - 1;
    counts.add(key, "row of " + key, change);
    expected[key] += change;
  }
  std::vector<std::pair<const std::string, std::int64_t>> found;
  counts.each([&](std::string_view key, std::string_view row, std::int64_t count) {
    EXPECT_EQ(row, "row of " + std::string(key));
    found.emplace_back(key, count);
  });
  EXPECT_TRUE(std::ranges::equal(found, expected));
}

std::int64_t growth_before(const std::vector<std::pair<KeylessRow, int>>& changes, Instant time) {
  return std::accumulate(changes.begin(), changes.begin() + time, std::int64_t{0},
                         [](std::int64_t sum, const auto& each) { return sum + each.second; });
}

// The read stands somewhere in a run of changes. It cannot tell of those right beside it, or knows only how
// many rows it has read.
void read_amid_changes(PendingRows& pending, CountsByKey& table, std::mt19937& random, bool is_counted) {
  pending.begin_read();
  const auto read_at = static_cast<Instant>(random() % 8);
  std::vector<std::pair<KeylessRow, int>> changes;
  for (Instant time = 0; time < 8; ++time) {
    for (const auto& [key, count] : time == read_at ? table : CountsByKey()) {
      for (std::int64_t each = 0; each < count; ++each) pending.add({.key = key});
    }
    const std::string key = std::to_string(random() % 6);
    const int change = table[key] > 0 && random() % 2 == 0 ? -1 : 1;
    table[key] += change;
    changes.emplace_back(KeylessRow{.key = key}, change);
  }
  const auto visibility = [read_at, is_counted](const Origin& origin) {
    if (is_counted) return Visibility::kByRowCount;
    if (origin.time < read_at - 1) return Visibility::kSeen;
    return origin.time > read_at ? Visibility::kUnseen : Visibility::kUnknown;
  };
  pending.tie({.visibility = visibility, .rows_before = 100}, 100 + growth_before(changes, read_at));
  Instant time = 0;
  for (const auto& [row, change] : changes) {
    pending.begin_change(change, {.time = time});
    pending.hear(row, change, {.time = time++});
  }
  pending.end_read();
}

TEST(PendingRows, EndWithTheCountsOfTheLogsPlaceWhateverIsInDoubt) {
  const test::Folder folder;
  int rereads = 0;
  for (unsigned seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    CountsByKey table = {{"0", 2}, {"1", 1}};
    PendingRows pending(folder / "");
    for (int reads = 0; reads == 0 || pending.has_doubts(); ++reads) {
      rereads += std::min(reads, 1);
      read_amid_changes(pending, table, random, seed % 2 == 0);
    }
    pending.each([&](const KeylessRow& row, std::int64_t count) { table[row.key] -= count; });
    for (const auto& [key, missing] : table) EXPECT_EQ(missing, 0) << key;
  }
  EXPECT_GT(rereads, 200);
}

}  // namespace
}  // namespace tailrace::capture

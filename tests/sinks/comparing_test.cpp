#include <gtest/gtest.h>

#include <map>
#include <random>
#include <set>

#include "model/normal_json.h"
#include "sinks/backfill/partitioned_hash_file.h"
#include "sinks/sql/shape.h"
#include "tests/support/folder.h"
#include "tests/support/rows.h"

namespace tailrace::test {
namespace {

using sinks::PartitionedHashFile;

TEST(PartitionedHashFile, FindsEachDifferenceAlsoOnceItHasSpilled) {
  const Folder folder;
  PartitionedHashFile wanted(folder / "");
  PartitionedHashFile found(folder / "");
  std::mt19937 random(7);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same on each run.
  std::map<std::string, Label> expected;
  for (int id = 0; id < 20'000; ++id) {
    const std::string key = key_of(id) + std::string(1000, 'k');
    const Label label = kLabels.at(random() % kLabels.size());
    if (label != Label::kDeleted) wanted.add({key, key, 1});
    if (label != Label::kNew) found.add({key, key, label == Label::kChanged ? 2U : 1U});
    if (label != Label::kIdentical) expected[key] = label;
  }
  std::map<std::string, Label> told;
  const LabelCounts counts = PartitionedHashFile::compare(
      wanted, found,
      [&](Label label, const PartitionedHashFile::Line& line) { told[std::string(line.spelling)] = label; },
      {});
  EXPECT_TRUE(told == expected);
  EXPECT_EQ(counts[Label::kIdentical], 20'000 - expected.size());
  EXPECT_TRUE(std::filesystem::is_empty(folder / ""));
}

TEST(PartitionedHashFile, CountsTwinsInATableWithoutAKey) {
  const Folder folder;
  PartitionedHashFile wanted(folder / "");
  PartitionedHashFile found(folder / "");
  for (const char* row : {"a", "a", "a", "b"}) wanted.add({.key = row});
  for (const char* row : {"a", "b", "b"}) found.add({.key = row});
  const LabelCounts counts =
      PartitionedHashFile::compare(wanted, found, [](Label, const PartitionedHashFile::Line&) {}, {});
  EXPECT_EQ(counts[Label::kIdentical], 2U);
  EXPECT_EQ(counts[Label::kNew], 2U);
  EXPECT_EQ(counts[Label::kDeleted], 1U);
}

TEST(NormalJson, IgnoresOnlyWhatABinaryColumnChanges) {
  EXPECT_EQ(normal_json(R"({"b": [1.50, 1e2, -0.0], "a": 0, "a": "\u00fc"})"),
            normal_json(R"({"a":"ü","b":[1.5,100,0]})"));
  const Lines distinct = {"[1,2]",
                          "[2,1]",
                          "[12]",
                          "[1,\"2\"]",
                          "[[1],2]",
                          "[1,-2]",
                          "[1,20]",
                          "{}",
                          "[]",
                          "null",
                          "\"null\"",
                          "{",
                          "[0.10000000000000000001]",
                          "[0.1]"};
  std::set<std::string> forms;
  for (const std::string& text : distinct) forms.insert(normal_json(text));
  EXPECT_EQ(forms.size(), distinct.size());
  EXPECT_EQ(normal_json(std::string(100'000, '[') + std::string(100'000, ']')).size(),
            normal_json("[]").size());
}

TEST(Shape, TheTableTellsWhetherANotedAlterationHappened) {
  const db::TableInfo before{.columns = {{.name = "a"}, {.name = "b"}}};
  const db::TableInfo after{.columns = {{.name = "b"}, {.name = "a"}}};
  const std::string note =
      sinks::encode_shape({.places = {{1, "a"}, {2, "b"}}}, before, {.places = {{1, "b"}, {2, "a"}}});
  EXPECT_EQ(sinks::stored_shape(note, before).find(1)->name, "a");
  EXPECT_EQ(sinks::stored_shape(note, after).find(1)->name, "b");
}

}  // namespace
}  // namespace tailrace::test

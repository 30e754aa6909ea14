#include "sinks/delivery/loader.h"

#include <gtest/gtest.h>

#include "tests/support/errors.h"
#include "tests/support/events.h"
#include "tests/support/target.h"

namespace tailrace::test {
namespace {

struct Loading : testing::Test {
  Loading() { create("stream"); }

  void open(std::string_view name) {
    stream.reset();
    stream = std::make_unique<stream::Stream>(folder / name, stream::Access::kWrite);
  }

  void create(std::string_view name) {
    open(name);
    schema = *stream->catalog().add(table_of("items", {"name"}));
  }

  // Runs a new loader until it has caught up, and returns where each of its commits ended.
  [[nodiscard]] std::vector<Seq> load() const {
    sinks::TargetClaims claims;
    sinks::Loader loader(target.route(), *stream, claims, 0);
    std::vector<Seq> commits;
    while (loader.load_some()) commits.push_back(loader.loaded());
    return commits;
  }

  Target target{"sqlite"};
  Folder folder;
  std::unique_ptr<stream::Stream> stream;
  Schema schema;
};

using Commits = std::vector<Seq>;

TEST_F(Loading, AnUnfinishedTransactionIsNotLoaded) {
  store_rows(*stream, schema, 1, 1);
  store_rows(*stream, schema, 2, 2, false);
  EXPECT_EQ(load(), Commits{1});
  EXPECT_EQ(target.rows(schema), (Rows{{1, "x"}}));
  store_rows(*stream, schema, 3, 3);
  EXPECT_EQ(load(), Commits{3});
  EXPECT_EQ(target.rows(schema), (Rows{{1, "x"}, {2, "x"}, {3, "x"}}));
  EXPECT_EQ(load(), Commits{});
}

TEST_F(Loading, ATransactionLargerThanARunIsCommittedOnlyAtItsEnd) {
  store_rows(*stream, schema, 1, 60'000, false);
  store_rows(*stream, schema, 60'001, 130'000);
  store_rows(*stream, schema, 130'001, 130'001);
  store_rows(*stream, schema, 130'002, 130'002);
  EXPECT_EQ(load(), (Commits{130'000, 130'002}));
  EXPECT_EQ(target.database()->query("SELECT count(*) FROM items"), db::TextRows{{"130002"}});
}

TEST_F(Loading, ASinkOfAnotherStateFolderIsRefused) {
  store_rows(*stream, schema, 1, 1);
  ASSERT_EQ(load(), Commits{1});
  create("another");
  store_rows(*stream, schema, 2, 3);
  EXPECT_TRUE(fails(Fault::kOperatorAction, "another state folder", [&] { return load(); }));
  EXPECT_EQ(target.rows(schema), (Rows{{1, "x"}}));
}

TEST_F(Loading, ASinkThatIsAheadOfARestoredFolderIsRefused) {
  stream.reset();
  std::filesystem::copy(folder / "stream", folder / "backup", std::filesystem::copy_options::recursive);
  open("stream");
  store_rows(*stream, schema, 1, 1);
  ASSERT_EQ(load(), Commits{1});
  open("backup");
  store_rows(*stream, schema, 2, 3);
  EXPECT_TRUE(fails(Fault::kOperatorAction, "was the folder restored?", [&] { return load(); }));
  EXPECT_EQ(target.rows(schema), (Rows{{1, "x"}}));
}

TEST_F(Loading, ATableThatWasPassedOverGetsNoEventsUntilItCanBeBackfilled) {
  store_rows(*stream, schema, 1, 1);
  ASSERT_EQ(load(), Commits{1});
  target.config.tables[0].name = "other";
  store_rows(*stream, schema, 2, 2);
  ASSERT_EQ(load(), Commits{2});
  target.config.tables[0].name = "items";
  store_rows(*stream, schema, 3, 3);
  EXPECT_EQ(load(), Commits{3});
  EXPECT_EQ(target.rows(schema), (Rows{{1, "x"}}));
}

TEST_F(Loading, TwoTablesCannotShareATarget) {
  stream->catalog().add(table_of("other", {"name"}));
  target.config.tables[0].options.set("target", {.text = "both"});
  EXPECT_TRUE(fails(Fault::kConfig, "target both is also loaded from table items", [&] { return load(); }));
}

}  // namespace
}  // namespace tailrace::test

#include "merge/merger.h"

#include <gtest/gtest.h>

#include <utility>

#include "tests/support/errors.h"
#include "tests/support/events.h"
#include "tests/support/folder.h"

namespace tailrace::test {
namespace {

constexpr std::string_view kLeftOut = "?";

std::string item(int id, std::string_view name, std::string_view memo) {
  return row_of({Value::integer(id), Value::text(name),
                 memo == kLeftOut ? Value{Kind::kUnchanged} : Value::text(memo)});
}

// Reports gather in `batch` until merged() is called.
struct Merge : testing::Test {
  Merge() {
    restart();
    schema = *stream->catalog().add(table_of("items", {"name", "memo"}));
  }

  void restart() {
    merger.reset();
    stream.reset();
    stream = std::make_unique<stream::Stream>(folder / "stream", stream::Access::kWrite,
                                              stream::WriteBackLimits{.fewest_to_hold = 1});
    const auto counted = [this](const Schema&, std::string_view key, const Origin&) {
      rereads.push_back(show(key));
      return source_row();
    };
    merger = std::make_unique<merge::Merger>(*stream, counted, std::stop_token(), settings);
    merger->recover();
  }

  void publish_schema() { schema = *stream->catalog().add(schema); }

  void put(int id, std::string_view name, std::string_view memo = "m", int old_id = 0) {
    batch.row(schema.id, key_of(id), item(id, name, memo), old_id == 0 ? "" : key_of(old_id),
              memo == kLeftOut ? ReportKind::kPartialRow : ReportKind::kRow);
  }

  void put_range(int first, int last) {
    for (int id = first; id <= last; ++id) put(id, "a");
  }

  void begin_scan() {
    batch.origin({.scan = true});
    batch.scan_begin(schema.id);
  }

  // Returns the events that became visible since the last call.
  Lines merged() {
    merger->merge(std::exchange(batch, {}));
    return events_of(*stream, std::exchange(seen, stream->log().head().whole));
  }

  [[nodiscard]] stream::TableState state() const { return stream->catalog().table(schema.table_id); }

  Folder folder;
  merge::MergeSettings settings;
  std::function<std::optional<std::string>()> source_row = [] { return item(1, "later", "reread"); };
  Lines rereads;
  std::unique_ptr<stream::Stream> stream;
  std::unique_ptr<merge::Merger> merger;
  Schema schema;
  ReportBatch batch;
  Seq seen = 0;
};

TEST_F(Merge, EachLabelCarriesItsImagesAndIdenticalRowsAreOnlyCounted) {
  put(1, "a");
  put(1, "a");
  put(1, "b");
  batch.gone(schema.id, key_of(1));
  batch.gone(schema.id, key_of(1));
  put(1, "b");
  EXPECT_EQ(merged(), (Lines{"new (1) - (1,a,m)", "changed (1) (1,a,m) (1,b,m)", "deleted (1) (1,b,m) -",
                             "new (1) - (1,b,m)"}));
  restart();
  put(1, "b");
  EXPECT_EQ(merged(), Lines{});
  EXPECT_EQ(state().counts[Label::kIdentical], 2U);
  EXPECT_EQ(state().rows(), 1U);
}

TEST_F(Merge, AKeyChangeDeletesTheOldKeyFirst) {
  put_range(1, 2);
  merged();
  put(3, "a", "m", 1);
  put(2, "b", "m", 3);
  put(2, "c", "m", 2);
  EXPECT_EQ(merged(), (Lines{"deleted (1) (1,a,m) -", "new (3) - (3,a,m)", "deleted (3) (3,a,m) -",
                             "changed (2) (2,a,m) (2,b,m)", "changed (2) (2,b,m) (2,c,m)"}));
}

TEST_F(Merge, ATruncateDeletesTheEarlierRowsOfItsOwnTable) {
  const SchemaPtr other = stream->catalog().add(table_of("other", {}));
  batch.row(other->id, key_of(1), key_of(1));
  put(2, "a");
  merged();
  put(1, "a");
  batch.truncate(schema.id);
  put(2, "a");
  EXPECT_EQ(merged(), (Lines{"new (1) - (1,a,m)", "deleted (1) (1,a,m) -", "deleted (2) (2,a,m) -",
                             "new (2) - (2,a,m)"}));
  EXPECT_EQ(stream->catalog().table(other->table_id).rows(), 1U);
}

TEST_F(Merge, OnlyComparedColumnsMakeAChangeAndBeforeIsTheLastRowEmitted) {
  schema.compared = {1};
  publish_schema();
  put(1, "a", "first");
  put(1, "a", "second");
  put(1, "b", "third");
  EXPECT_EQ(merged(), (Lines{"new (1) - (1,a,first)", "changed (1) (1,a,first) (1,b,third)"}));
}

TEST_F(Merge, FingerprintsGiveTheSameLabelsWithoutBeforeImages) {
  schema.fingerprints = true;
  publish_schema();
  put(1, "a");
  put(1, "a");
  put(1, "b");
  batch.gone(schema.id, key_of(1));
  EXPECT_EQ(merged(), (Lines{"new (1) - (1,a,m)", "changed (1) - (1,b,m)", "deleted (1) - -"}));
}

TEST_F(Merge, SwitchingBetweenRowsAndFingerprintsInventsNoChange) {
  put_range(1, 3);
  merged();
  for (const bool fingerprints : {true, false}) {
    schema.fingerprints = fingerprints;
    publish_schema();
    put_range(1, 3);
    EXPECT_EQ(merged(), Lines{});
    put(fingerprints ? 3 : 2, "b");
    put(fingerprints ? 3 : 2, "a");
    EXPECT_EQ(merged(), (fingerprints ? Lines{"changed (3) - (3,b,m)", "changed (3) - (3,a,m)"}
                                      : Lines{"changed (2) (2,a,m) (2,b,m)", "changed (2) (2,b,m) (2,a,m)"}));
  }
}

TEST_F(Merge, APartialRowIsFilledFromTheIndexEvenUnderItsOldKey) {
  put(1, "a", "long");
  merged();
  put(1, "b", kLeftOut);
  put(2, "b", kLeftOut, 1);
  EXPECT_EQ(merged(),
            (Lines{"changed (1) (1,a,long) (1,b,long)", "deleted (1) (1,b,long) -", "new (2) - (2,b,long)"}));
  EXPECT_EQ(rereads, Lines{});
}

TEST_F(Merge, AnUnknownPartialRowTakesOnlyItsGapsFromTheSource) {
  put(1, "a", kLeftOut);
  EXPECT_EQ(merged(), Lines{"new (1) - (1,a,reread)"});
  EXPECT_EQ(rereads, Lines{"(1)"});
}

TEST_F(Merge, AValueFromTheSourceIsNotTrustedAfterARestartEither) {
  put(1, "a", kLeftOut);
  merged();
  restart();
  put(1, "b", kLeftOut);
  merged();
  EXPECT_EQ(rereads, (Lines{"(1)", "(1)"}));
}

TEST_F(Merge, TheIndexIsNotTrustedForAColumnThatIsNotCompared) {
  schema.compared = {1};
  publish_schema();
  put(1, "a", "stale");
  put(1, "b", kLeftOut);
  EXPECT_EQ(merged(), (Lines{"new (1) - (1,a,stale)", "changed (1) (1,a,stale) (1,b,reread)"}));
}

TEST_F(Merge, TheIndexIsNotTrustedWhileAScanMendsIt) {
  put(1, "a", "stale");
  merged();
  begin_scan();
  put(1, "b", kLeftOut);
  EXPECT_EQ(merged(), Lines{"changed (1) (1,a,stale) (1,b,reread)"});
}

TEST_F(Merge, APartialRowThatHasLeftTheSourceMakesNoEvent) {
  source_row = [] { return std::nullopt; };
  put(1, "a", kLeftOut);
  EXPECT_EQ(merged(), Lines{});
  EXPECT_FALSE(state().missed_rows);
}

TEST_F(Merge, ATransientFaultOfTheSourceStoresNothingAndALastingOneAsksForAScan) {
  Fault fault = Fault::kTransient;
  source_row = [&]() -> std::string { throw Error(fault, "cannot read"); };
  put(2, "a");
  put(1, "a", kLeftOut);
  EXPECT_TRUE(fails(Fault::kTransient, "cannot read", [&] { merger->merge(batch); }));
  restart();
  EXPECT_EQ(events_of(*stream), Lines{});
  fault = Fault::kOperatorAction;
  EXPECT_EQ(merged(), Lines{"new (2) - (2,a,m)"});
  EXPECT_TRUE(state().missed_rows);
}

TEST_F(Merge, AScanInAnotherOrderDeletesExactlyTheUnseenKeysEvenAcrossARestart) {
  put_range(1, 7);
  merged();
  begin_scan();
  for (const int id : {6, 1, 3}) put(id, "a");
  EXPECT_EQ(merged(), Lines{});
  restart();
  batch.origin({.scan = true});
  put(4, "a");
  batch.scan_end(schema.id, {});
  EXPECT_EQ(merged(), (Lines{"deleted (2) (2,a,m) -", "deleted (5) (5,a,m) -", "deleted (7) (7,a,m) -"}));
}

TEST_F(Merge, AScanKeepsTheKeysThatTheLogWroteMeanwhile) {
  put_range(1, 3);
  merged();
  begin_scan();
  batch.origin({.tx = "7"});
  put(1, "a");
  put(3, "b");
  put(4, "a");
  batch.scan_end(schema.id, {});
  EXPECT_EQ(merged(), (Lines{"changed (3) (3,a,m) (3,b,m)", "new (4) - (4,a,m)", "deleted (2) (2,a,m) -"}));
}

TEST_F(Merge, AScanThatBeginsAgainForgetsWhatItSaw) {
  put_range(1, 2);
  merged();
  begin_scan();
  put(1, "a");
  begin_scan();
  put(2, "a");
  batch.scan_end(schema.id, {});
  EXPECT_EQ(merged(), Lines{"deleted (1) (1,a,m) -"});
}

TEST_F(Merge, AScanDeletesNothingIfItWouldExceedMaxDeletes) {
  const auto scan = [&](int rows, float max_deletes) {
    begin_scan();
    put_range(1, rows);
    batch.scan_end(schema.id, {max_deletes});
    return merged().size();
  };
  ASSERT_EQ(scan(2002, 0), 2002U);
  EXPECT_EQ(scan(1000, 0.5F), 0U);
  EXPECT_EQ(state().held_deletes, 1002U);
  EXPECT_EQ(scan(1001, 0.5F), 1001U);
  EXPECT_EQ(state().held_deletes, 0U);
  EXPECT_EQ(scan(1, 0), DeleteLimit::kFloor);
}

TEST_F(Merge, RestartBeforeSealDropsTheSpool) {
  put(1, "a");
  batch.set_metadata("position", "1");
  batch.leave_open();
  EXPECT_EQ(merged(), Lines{});
  restart();
  put(2, "a");
  EXPECT_EQ(merged(), Lines{"new (2) - (2,a,m)"});
  EXPECT_EQ(stream->metadata("position"), std::nullopt);
}

TEST_F(Merge, RestartAfterSealFinishesTheTransactionWithoutTheSource) {
  int checkpoints = 0;
  settings = {.checkpoint_bytes = 1, .now = [&] {
                if (++checkpoints == 3) throw Error(Fault::kTransient, "crash");
                return Instant{0};
              }};
  restart();
  put_range(1, 2);
  batch.leave_open();
  merged();
  put(3, "a");
  batch.set_metadata("position", "1");
  EXPECT_TRUE(fails(Fault::kTransient, "crash", [&] { merged(); }));
  EXPECT_EQ(stream->log().head().last, 2U);
  EXPECT_EQ(events_of(*stream), Lines{});
  restart();
  EXPECT_EQ(events_of(*stream), (Lines{"new (1) - (1,a,m)", "new (2) - (2,a,m)", "new (3) - (3,a,m)"}));
  EXPECT_EQ(stream->metadata("position"), "1");
}

}  // namespace
}  // namespace tailrace::test

// The loader with a sink that commits each table by itself.

#include <gtest/gtest.h>

#include "base/tagged.h"
#include "sinks/delivery/loader.h"
#include "sinks/delivery/rewind.h"
#include "tests/support/errors.h"
#include "tests/support/events.h"
#include "tests/support/target.h"

namespace tailrace::test {
namespace {

struct PerTable : testing::Test {
  // Table a gets the events 1 and 3, and b gets 2 and 4. The first two are loaded.
  PerTable() {
    open("stream");
    a = *stream->catalog().add(table_of("a", {"name"}));
    b = *stream->catalog().add(table_of("b", {"name"}));
    add_to_both(1);
    load();
    stream.reset();
    std::filesystem::copy(folder / "stream", folder / "backup", std::filesystem::copy_options::recursive);
    open("stream");
    add_to_both(2);
    lake.before_write = [this](const sinks::EventBatch& batch) {
      std::string& line = batches.emplace_back(batch.pass == sinks::Pass::kReplay ? "again" : "first");
      for (const sinks::Delivery& each : batch.deliveries)
        line += " " + each.schema->name.table + std::to_string(each.event.seq);
    };
  }

  void open(std::string_view name) {
    stream.reset();
    stream = std::make_unique<stream::Stream>(folder / name, stream::Access::kWrite);
  }

  void add_to_both(int id) const {
    store_rows(*stream, a, id, id);
    store_rows(*stream, b, id, id);
  }

  void load() {
    loader = std::make_unique<sinks::Loader>(target.route(), *stream, claims, 0);
    go_on();
  }

  void go_on() const {
    while (loader->load_some()) {
    }
  }

  void crash_between_the_tables() {
    lake.before_commit = [](const std::string& table) {
      if (table == "b") throw Error(Fault::kTransient, "crash");
    };
    EXPECT_TRUE(fails(Fault::kTransient, "crash", [&] { load(); }));
    lake.before_commit = nullptr;
  }

  Target target{MemoryLake::kName};
  MemoryLake& lake = *target.lake;
  Folder folder;
  std::unique_ptr<stream::Stream> stream;
  Schema a;
  Schema b;
  sinks::TargetClaims claims;
  std::unique_ptr<sinks::Loader> loader;
  Lines batches;
};

TEST_F(PerTable, ATableThatHasCommittedGetsNoEventTwice) {
  crash_between_the_tables();
  EXPECT_EQ(target.rows(a).size(), 2U);
  EXPECT_EQ(target.rows(b).size(), 1U);
  EXPECT_EQ(loader->loaded(), 2U) << "retention follows the lowest offset";
  add_to_both(3);
  load();
  EXPECT_EQ(batches, (Lines{"first a3 b4", "first b4", "first a5 b6"}));
}

TEST_F(PerTable, ARetrySendsTheSameBatchAlthoughTheLogHasGrown) {
  lake.tells_offsets = false;
  crash_between_the_tables();
  add_to_both(3);
  load();
  EXPECT_EQ(batches, (Lines{"first a3 b4", "first a3 b4", "first a5 b6"}));
}

TEST_F(PerTable, AReplayTakesATableThatIsAheadAllTheWay) {
  crash_between_the_tables();
  sinks::request_replay(*stream, "warehouse", 0, "a");
  load();
  EXPECT_EQ(batches, (Lines{"first a3 b4", "first b4", "again a1 a3"}));
}

TEST_F(PerTable, ATableThatFailsIsHeldAndThenGetsItsBatchAgain) {
  target.set_option("on_error", "hold_table");
  lake.before_commit = [&](const std::string& table) {
    if (table == "b") throw sinks::TableError(Error(Fault::kRejected, "refused"), b.table_id);
  };
  load();
  add_to_both(3);
  go_on();
  EXPECT_EQ(loader->holds().at(b.table_id).cursor, 2U);
  lake.before_commit = nullptr;
  loader->finish();
  go_on();
  EXPECT_EQ(batches, (Lines{"first a3 b4", "first a5", "first b4", "first b6"}));
  EXPECT_TRUE(loader->holds().empty());
}

TEST_F(PerTable, TargetsAwaitABackfillIfARestoredFolderLacksTheRunThatWasBegun) {
  crash_between_the_tables();
  loader.reset();
  open("backup");
  lake.offset = stream->offset(2);  // As if the backup had been taken while the daemon ran.
  add_to_both(7);
  load();
  EXPECT_EQ(batches, Lines{"first a3 b4"});
}

TEST_F(PerTable, EventsGatherForAsLongAsTheSinkAsks) {
  lake.policy.interval = std::chrono::hours(1);
  load();
  add_to_both(3);
  add_to_both(4);
  EXPECT_FALSE(loader->load_some());
  loader->finish();
  go_on();
  EXPECT_EQ(batches, (Lines{"first a3 b4", "first a5 b6 a7 b8"}));
}

TEST(TargetStates, EachThatCanBeReachedIsStoredAsItIs) {
  using enum sinks::TargetTransition;
  const auto named = [](const sinks::TargetState& state) {
    return std::tuple(state.phase(), state.ownership(), state.held_at());
  };
  std::set<decltype(named({}))> seen;
  std::set<sinks::TargetPhase> phases;
  for (std::vector<sinks::TargetState> open(1); !open.empty();) {
    const sinks::TargetState state = open.back();
    open.pop_back();
    if (!seen.insert(named(state)).second) continue;
    phases.insert(state.phase());
    EXPECT_EQ(named(decode_record<sinks::TargetState>(encode_record(state))), named(state));
    for (const sinks::TargetTransition each : {kCreationBegun, kCreated, kTakenOver, kStartedBlank,
                                               kMissedEvents, kLostValues, kHeld, kCaughtUp, kBackfilled}) {
      if (state.allows(each)) open.emplace_back(state).apply(each);
    }
  }
  EXPECT_EQ(phases.size(), 5U);
}

}  // namespace
}  // namespace tailrace::test

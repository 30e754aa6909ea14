#include "capture/table_states.h"

#include <gtest/gtest.h>

#include <vector>

#include "base/tagged.h"
#include "capture/table.h"

namespace tailrace::capture {
namespace {

constexpr std::nullopt_t kRefused = std::nullopt;

// `expected` has the outcome of each event, in the order of their enumerators.
template <typename Event, typename State>
void expect_transitions(State from, const std::vector<std::optional<State>>& expected) {
  for (std::size_t event = 0; event < expected.size(); ++event) {
    EXPECT_EQ(next_state(from, static_cast<Event>(event)), expected[event])
        << "state " << static_cast<int>(from) << ", event " << event;
  }
}

TEST(TableStates, AMigrationOutlastsAStopAndEndsWithItsDrain) {
  using enum Phase;
  const auto from = expect_transitions<PhaseEvent, Phase>;
  // Resume, lose track, the log differs, the catalog differs, begin a drain, end it.
  from(kStopped, {kFollowing, kStopped, kStoppedMigrating, kStoppedMigrating, kDraining, kRefused});
  from(kFollowing, {kFollowing, kStopped, kMigrating, kMigrating, kDraining, kRefused});
  from(kMigrating, {kFollowing, kStoppedMigrating, kMigrating, kMigrating, kDraining, kRefused});
  from(kDraining, {kRefused, kStoppedDraining, kDraining, kMigrating, kRefused, kFollowing});
  from(kStoppedMigrating,
       {kFollowing, kStoppedMigrating, kStoppedMigrating, kStoppedMigrating, kDraining, kRefused});
  from(kStoppedDraining,
       {kRefused, kStoppedDraining, kStoppedDraining, kStoppedMigrating, kRefused, kStopped});
}

TEST(TableStates, AScanPaysOnlyWhatWasOwedWhenItBegan) {
  using enum ScanState;
  const auto from = expect_transitions<ScanEvent, ScanState>;
  // Request, begin, finish, discard.
  from(kIdle, {kOwed, kRunning, kRefused, kOwed});
  from(kOwed, {kOwed, kRunning, kRefused, kOwed});
  from(kRunning, {kRunningAndOwed, kRunning, kIdle, kOwed});
  from(kRunningAndOwed, {kRunningAndOwed, kRunning, kOwed, kOwed});
}

TEST(TableStates, OnlyAPollEndsUrgency) {
  using enum Demand;
  const auto from = expect_transitions<DemandEvent, Demand>;
  // Want, skip, hurry, polled.
  from(kScheduled, {kScheduled, kSkipped, kUrgent, kScheduled});
  from(kUrgent, {kUrgent, kSkippedUrgent, kUrgent, kScheduled});
  from(kSkipped, {kScheduled, kSkipped, kRefused, kRefused});
  from(kSkippedUrgent, {kUrgent, kSkippedUrgent, kRefused, kRefused});
}

TEST(TableStates, TextIsTriedOnceAndOnlyAfterAConversion) {
  using enum Adaptation;
  const auto from = expect_transitions<AdaptationEvent, Adaptation>;
  // The definitions are known, a value did not fit.
  from(kImpossible, {kConverting, kRefused});
  from(kConverting, {kConverting, kWideningToText});
  from(kWideningToText, {kConverting, kRefused});
}

TEST(TableStates, ANewTableIsWantedButNotYetFollowed) {
  Table table;
  EXPECT_EQ(table.phase.get(), Phase::kStopped);
  EXPECT_EQ(table.progress.scan_state.get(), ScanState::kIdle);
  EXPECT_EQ(table.demand.get(), Demand::kScheduled);
  EXPECT_EQ(table.adaptation.get(), Adaptation::kImpossible);
  EXPECT_FALSE(table.is_ready());
  table.phase.apply(PhaseEvent::kResume);
  EXPECT_TRUE(table.is_ready());
}

TEST(TableStates, TheScanStateIsStoredAsTwoFlags) {
  const auto check = [](ScanState state, bool is_running, bool is_owed) {
    TaggedWriter flags;
    flags(2, is_running);
    flags(6, is_owed);
    Progress progress;
    progress.scan_state = StateMachine(state);
    EXPECT_EQ(encode_record(progress), flags.record());
    EXPECT_EQ(decode_record<Progress>(flags.record()).scan_state.get(), state);
  };
  check(ScanState::kIdle, false, false);
  check(ScanState::kOwed, false, true);
  check(ScanState::kRunning, true, false);
  check(ScanState::kRunningAndOwed, true, true);
}

TEST(TableStatesDeathTest, ARefusedEventAbortsAndNamesItsCaller) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  StateMachine<Phase> phase;
  EXPECT_DEATH(phase.apply(PhaseEvent::kEndDrain), "broken invariant at .*table_states_test.cpp");
}

}  // namespace
}  // namespace tailrace::capture

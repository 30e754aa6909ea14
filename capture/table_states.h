#pragma once

#include <cstdint>
#include <optional>
#include <source_location>

#include "base/error.h"

// The states of a captured table. Each has one next_state(), which returns nothing for an event that must not
// happen in that state. docs/architecture.md draws them.
namespace tailrace::capture {

// Whether the table's changes are reported, and how far it has come with a change of its definition. A table
// that stops in the middle of a migration remembers that, because the migration must still be finished.
enum class Phase : std::uint8_t {
  kStopped,    // Its changes are passed over, until a refresh has planned it.
  kFollowing,  // Only now may it be polled or scanned.
  kMigrating,  // The log has shown a migration. Its rows go on, and the catalog must be read.
  kDraining,   // The log is being read up to the present, for the rows from before the migration.
  kStoppedMigrating,
  kStoppedDraining,
};
enum class PhaseEvent : std::uint8_t {
  kResume,
  kLoseTrack,
  kLogDiffers,      // The log has rows of another definition than the plan's, as is expected in a drain.
  kCatalogDiffers,  // The source has a newer definition than the plan's, so a drain must begin again.
  kBeginDrain,
  kEndDrain,
};
[[nodiscard]] std::optional<Phase> next_state(Phase state, PhaseEvent event);
[[nodiscard]] constexpr bool is_live(Phase phase) {
  return phase == Phase::kFollowing || phase == Phase::kMigrating || phase == Phase::kDraining;
}
[[nodiscard]] constexpr bool is_draining(Phase phase) {
  return phase == Phase::kDraining || phase == Phase::kStoppedDraining;
}
[[nodiscard]] constexpr bool has_migration(Phase phase) {
  return phase != Phase::kStopped && phase != Phase::kFollowing;
}

// Whether a scan is under way, and whether one is owed. This is the only one of these states that is stored.
enum class ScanState : std::uint8_t {
  kIdle,
  kOwed,
  kRunning,
  kRunningAndOwed,  // A change was missed, and the scan may be past its row.
};
enum class ScanEvent : std::uint8_t {
  kRequest,
  kBegin,  // One that is under way begins again.
  kFinish,
  kDiscard,  // What was read so far does not count, and a scan is owed.
};
[[nodiscard]] std::optional<ScanState> next_state(ScanState state, ScanEvent event);

// Whether the table is polled and scanned. One that is skipped still has its changes read from a log.
enum class Demand : std::uint8_t {
  kScheduled,
  kUrgent,  // A catch-up request waits for its next poll, which is due whatever its schedule says.
  kSkipped,
  kSkippedUrgent,  // Skipped while another request is served. It is urgent again afterwards.
};
enum class DemandEvent : std::uint8_t { kWant, kSkip, kHurry, kPolled };
[[nodiscard]] std::optional<Demand> next_state(Demand state, DemandEvent event);

// What is done with logged rows that have another definition than the plan's.
enum class Adaptation : std::uint8_t {
  kImpossible,  // The stored definitions may not reach back to the log's position, so the table loses track.
  kConverting,  // Their values are converted, and a column is widened where another type holds both.
  kWideningToText,  // A value did not fit, so until the log is drained, text is such a type too.
};
enum class AdaptationEvent : std::uint8_t {
  kDefinitionsKnown,  // They were loaded with the log's position, or the log has been drained.
  kValueDidNotFit,
};
[[nodiscard]] std::optional<Adaptation> next_state(Adaptation state, AdaptationEvent event);

// A state that changes only through its next_state(). It starts as the first enumerator.
template <typename State>
class StateMachine {
 public:
  StateMachine() = default;
  explicit StateMachine(State state) : state_(state) {}

  [[nodiscard]] State get() const { return state_; }
  bool operator==(State state) const { return state_ == state; }

  // Aborts if the event is refused.
  template <typename Event>
  void apply(Event event, std::source_location where = std::source_location::current()) {
    const std::optional<State> next = next_state(state_, event);
    require(next.has_value(), where);
    state_ = next.value_or(state_);
  }

 private:
  State state_{};
};

}  // namespace tailrace::capture

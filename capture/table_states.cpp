#include "capture/table_states.h"

namespace tailrace::capture {
namespace {

template <typename State>
std::optional<State> only_if(bool is_allowed, State next) {
  return is_allowed ? std::optional(next) : std::nullopt;
}

}  // namespace

std::optional<Phase> next_state(Phase state, PhaseEvent event) {
  using enum Phase;
  const Phase migrating = is_live(state) ? kMigrating : kStoppedMigrating;
  switch (event) {
    case PhaseEvent::kResume:
      // Its scan would stand in for the versions that the log still has.
      return only_if(!is_draining(state), kFollowing);
    case PhaseEvent::kLoseTrack:
      if (is_draining(state)) return kStoppedDraining;
      return has_migration(state) ? kStoppedMigrating : kStopped;
    case PhaseEvent::kLogDiffers:
      return is_draining(state) ? state : migrating;
    case PhaseEvent::kCatalogDiffers:
      return migrating;
    case PhaseEvent::kBeginDrain:
      return only_if(!is_draining(state), kDraining);
    case PhaseEvent::kEndDrain:
      return only_if(is_draining(state), is_live(state) ? kFollowing : kStopped);
  }
  return std::nullopt;
}

std::optional<ScanState> next_state(ScanState state, ScanEvent event) {
  using enum ScanState;
  const bool is_running = state == kRunning || state == kRunningAndOwed;
  switch (event) {
    case ScanEvent::kRequest:
      return is_running ? kRunningAndOwed : kOwed;
    case ScanEvent::kBegin:
      return kRunning;
    case ScanEvent::kFinish:
      return only_if(is_running, state == kRunningAndOwed ? kOwed : kIdle);
    case ScanEvent::kDiscard:
      return kOwed;
  }
  return std::nullopt;
}

std::optional<Demand> next_state(Demand state, DemandEvent event) {
  using enum Demand;
  const bool is_wanted = state == kScheduled || state == kUrgent;
  const bool is_urgent = state == kUrgent || state == kSkippedUrgent;
  switch (event) {
    case DemandEvent::kWant:
      return is_urgent ? kUrgent : kScheduled;
    case DemandEvent::kSkip:
      return is_urgent ? kSkippedUrgent : kSkipped;
    case DemandEvent::kHurry:
      return only_if(is_wanted, kUrgent);
    case DemandEvent::kPolled:
      return only_if(is_wanted, kScheduled);
  }
  return std::nullopt;
}

std::optional<Adaptation> next_state(Adaptation state, AdaptationEvent event) {
  if (event == AdaptationEvent::kDefinitionsKnown) return Adaptation::kConverting;
  return only_if(state == Adaptation::kConverting, Adaptation::kWideningToText);
}

}  // namespace tailrace::capture

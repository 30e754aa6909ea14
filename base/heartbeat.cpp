#include "base/heartbeat.h"

#include <mutex>
#include <set>

namespace tailrace {
namespace {

thread_local Pulse* own_pulse = nullptr;
std::mutex pulses_mutex;

std::set<Pulse*>& pulses() {
  static std::set<Pulse*> all;
  return all;
}

}  // namespace

Pulse::Pulse(std::string stage) : stage_(std::move(stage)), outer_(std::exchange(own_pulse, this)) {
  const std::scoped_lock lock(pulses_mutex);
  pulses().erase(outer_);
  pulses().insert(this);
}

Pulse::~Pulse() {
  own_pulse = outer_;
  beat();
  const std::scoped_lock lock(pulses_mutex);
  pulses().erase(this);
  if (outer_ != nullptr) pulses().insert(outer_);
}

void Pulse::beat() {
  if (own_pulse != nullptr) own_pulse->has_beaten_.store(true, std::memory_order_relaxed);
}

std::vector<std::string> Pulse::stalled(Clock::duration limit) {
  const std::scoped_lock lock(pulses_mutex);
  std::vector<std::string> stages;
  for (Pulse* pulse : pulses()) {
    if (pulse->has_beaten_.exchange(false) || pulse->is_resting_) pulse->seen_at_ = Clock::now();
    if (Clock::now() - pulse->seen_at_ > limit) stages.push_back(pulse->stage_);
  }
  return stages;
}

Pulse::Rest::Rest() {
  if (own_pulse != nullptr) own_pulse->is_resting_ = true;
}

Pulse::Rest::~Rest() {
  beat();
  if (own_pulse != nullptr) own_pulse->is_resting_ = false;
}

}  // namespace tailrace

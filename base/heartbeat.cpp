#include "base/heartbeat.h"

#include <mutex>
#include <set>

namespace tailrace {
namespace {

thread_local Heartbeat* own_heartbeat = nullptr;
std::mutex heartbeats_mutex;

std::set<Heartbeat*>& heartbeats() {
  static std::set<Heartbeat*> all;
  return all;
}

}  // namespace

Heartbeat::Heartbeat(std::string stage)
    : stage_(std::move(stage)), outer_(std::exchange(own_heartbeat, this)) {
  const std::scoped_lock lock(heartbeats_mutex);
  heartbeats().erase(outer_);
  heartbeats().insert(this);
}

Heartbeat::~Heartbeat() {
  own_heartbeat = outer_;
  beat();
  const std::scoped_lock lock(heartbeats_mutex);
  heartbeats().erase(this);
  if (outer_ != nullptr) heartbeats().insert(outer_);
}

void Heartbeat::beat() {
  if (own_heartbeat != nullptr) own_heartbeat->has_beaten_.store(true, std::memory_order_relaxed);
}

std::vector<std::string> Heartbeat::stalled(Clock::duration limit) {
  const std::scoped_lock lock(heartbeats_mutex);
  std::vector<std::string> stages;
  for (Heartbeat* heartbeat : heartbeats()) {
    if (heartbeat->has_beaten_.exchange(false) || heartbeat->is_resting_) heartbeat->seen_at_ = Clock::now();
    if (Clock::now() - heartbeat->seen_at_ > limit) stages.push_back(heartbeat->stage_);
  }
  return stages;
}

Heartbeat::Rest::Rest() {
  if (own_heartbeat != nullptr) own_heartbeat->is_resting_ = true;
}

Heartbeat::Rest::~Rest() {
  beat();
  if (own_heartbeat != nullptr) own_heartbeat->is_resting_ = false;
}

}  // namespace tailrace

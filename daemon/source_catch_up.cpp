// How a supervisor is brought up to the present.

#include <fmt/core.h>

#include <algorithm>

#include "daemon/source_supervisor.h"

namespace tailrace::daemon {
namespace {

// Whether to stop waiting: a stage that has failed gets a while to recover.
class Patience {
 public:
  bool is_over(const std::optional<Error>& obstacle) {
    constexpr std::chrono::seconds kPatience(5);
    if (!obstacle) clear_at_ = Clock::now();
    return obstacle && (obstacle->fault() != Fault::kTransient || Clock::now() - clear_at_ >= kPatience);
  }

 private:
  Clock::time_point clear_at_ = Clock::now();
};

}  // namespace

bool SourceSupervisor::has_loaded(const Schema& table, Seq seq) const {
  return sinks_behind(table, seq).empty();
}

SourceSupervisor::Reached SourceSupervisor::catch_up(const Wanted& wanted,
                                                     const std::function<void()>& meanwhile) {
  const auto pause = [&] {
    meanwhile();
    pause_for(Duration(20), stop_);
  };
  const auto catch_up = std::make_shared<capture::CatchUpRequest>();
  catch_up->wants = wanted;
  catch_ups_.add(catch_up);
  for (Patience patience; !catch_up->is_done; pause()) {
    if (!is_following()) {
      const Turn turn(*this);
      std::optional<Error> error = turn.catch_up(
          [&](const capture::Plan& plan) { return wanted(plan.name, plan.info.in_default_space); });
      return {stream_->log().head().whole, std::move(error)};
    }
    if (std::optional<Error> obstacle = capture_obstacle(); patience.is_over(obstacle))
      return {stream_->log().head().whole, std::move(obstacle)};
  }
  Reached reached{stream_->log().head().whole};
  if (const std::optional<Error> error = catch_up->error)
    reached.error = error->within(fmt::format(R"(source "{}")", source_.name));
  std::vector<SchemaPtr> awaited = stream_->catalog().newest();
  std::erase_if(awaited, [&](const SchemaPtr& table) {
    return !wanted(table->name, table->in_default_space) || stream_->catalog().is_retired(table->table_id);
  });
  for (Patience patience;; pause()) {
    std::erase_if(awaited, [&](const SchemaPtr& table) { return has_loaded(*table, reached.seq); });
    if (awaited.empty()) return reached;
    std::optional<Error> gravest;
    bool is_stuck = true;
    for (const SchemaPtr& table : awaited) {
      for (const config::Endpoint* sink : sinks_behind(*table, reached.seq)) {
        std::optional<Error> obstacle = load_obstacle(*table, *sink);
        // A table may be held until the end of a scan that has just failed.
        if (!obstacle && registry_.sink(sink->name).holds.contains(table->table_id)) obstacle = reached.error;
        keep_graver(gravest, obstacle);
        is_stuck = is_stuck && obstacle;
      }
    }
    if (!patience.is_over(is_stuck ? gravest : std::nullopt)) continue;
    keep_graver(reached.error, gravest);
    return reached;
  }
}

bool SourceSupervisor::is_following() {
  const std::scoped_lock lock(mutex_);
  return is_following_;
}

std::optional<Error> SourceSupervisor::capture_obstacle() const {
  const StatusRegistry::View view = registry_.view();
  if (!view.error.lasts && !view.is_full) return std::nullopt;
  return Error(Fault::kTransient, view.is_full ? "it waits for room in the log" : view.error.message)
      .within(fmt::format(R"(source "{}")", source_.name));
}

std::vector<const config::Endpoint*> SourceSupervisor::sinks_behind(const Schema& table, Seq seq) const {
  const std::optional<config::Options> options =
      config_.table_options(source_.name, table.name, table.in_default_space);
  std::vector<const config::Endpoint*> behind = sinks();
  std::erase_if(behind, [&](const config::Endpoint* sink) {
    if (!options || !config::goes_to(*options, *sink)) return true;
    const StatusRegistry::Sink state = registry_.sink(sink->name);
    const auto held = state.holds.find(table.table_id);
    if (held == state.holds.end()) return state.has_begun && state.loaded >= seq;
    return held->second.cursor >= std::min(seq, stream_->catalog().table(table.table_id).last_seq);
  });
  return behind;
}

std::optional<Error> SourceSupervisor::load_obstacle(const Schema& table,
                                                     const config::Endpoint& sink) const {
  const sinks::Pauses pauses = sinks::Pauses::load(*stream_);
  if (pauses.has_sink(sink.name) || pauses.has_table(table.name, sink.name)) return paused_sink(route(sink));
  const StatusRegistry::Sink state = registry_.sink(sink.name);
  const auto held = state.holds.find(table.table_id);
  std::string problem = held == state.holds.end() ? "" : held->second.error;
  if (state.failure) problem = state.failure->describe();
  if (problem.empty()) return std::nullopt;
  return Error(Fault::kTransient, problem).within(route(sink).describe());
}

}  // namespace tailrace::daemon

#include "sinks/delivery/held_tables.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "sinks/delivery/pauses.h"

namespace tailrace::sinks {

HeldTables::HeldTables(const Route& route, const stream::Stream& stream, Sink& sink)
    : route_(route), stream_(stream), sink_(sink) {
  const Pauses pauses = Pauses::load(stream);
  for (const SchemaPtr& schema : stream.catalog().newest()) {
    if (pauses.has_table(schema->name, route.sink.name)) paused_.insert(schema->table_id);
  }
  TargetState::edit_all(sink, [&](const std::string&, const TargetState& state) {
    if (state.held_at()) track(state);
  });
}

void HeldTables::stop(TableId table, Seq loaded, Seq furthest) {
  TargetState::edit_all(sink_, [&](const std::string&, TargetState& state) {
    if (state.table != table || !state.is_streaming()) return;
    state.apply(TargetTransition::kHeld, std::max({loaded, furthest, state.resumes_after}));
    state.resumes_after = std::max(state.resumes_after, loaded);
    track(state);
  });
}

// The tries take a tenth of the sink's time at most, or a third while the fault may pass by itself.
void HeldTables::fail(const TableError& error, Clock::duration cost, bool needs_event) {
  constexpr Duration kLongestWait = std::chrono::seconds(15);
  const auto [place, is_new] = failures_.try_emplace(error.table(), Failure{.error = error});
  Failure& failure = place->second;
  const bool is_passing = error.fault() == Fault::kTransient;
  const bool is_news = is_new || failure.error.describe() != error.describe();
  if (is_news && is_passing) {
    log::warn(
        fmt::format("{}: {}; trying again, while the other tables go on", route_.describe(), error.what()));
  } else if (is_news) {
    log::error(error.within(route_.describe()).describe() + "\n  this table is held, and the others go on");
  }
  const Duration wait = std::min(kLongestWait, Duration(1000 << std::min(failure.count, 8)));
  failure = {.error = error,
             .count = failure.count + 1,
             .retry_at = Clock::now() + std::max<Clock::duration>(wait, (is_passing ? 2 : 10) * cost),
             .catalog_version = stream_.catalog().version()};
  if (needs_event) failure.last_seq = stream_.catalog().table(error.table()).last_seq;
}

void HeldTables::track(const TargetState& state) {
  if (state.is_held()) {
    cursors_[state.table] = state.resumes_after;
  } else {
    cursors_.erase(state.table);
  }
}

void HeldTables::recover(TableId table) {
  if (failures_.erase(table) == 0) return;
  log::info(fmt::format("{}: table {} is loaded again", route_.describe(),
                        stream_.catalog().schema(table).name.text()));
}

bool HeldTables::is_waiting(TableId table) const {
  return is_paused(table) || (failures_.contains(table) && failures_.at(table).is_waiting);
}

bool HeldTables::wake(bool all) {
  bool has_woken = false;
  for (auto& [table, failure] : failures_) {
    const bool is_due =
        all || Clock::now() >= failure.retry_at || failure.catalog_version != stream_.catalog().version();
    if (!failure.is_waiting || !is_due || failure.last_seq == stream_.catalog().table(table).last_seq)
      continue;
    failure.is_waiting = false;
    has_woken = true;
  }
  return has_woken;
}

std::map<TableId, HeldTable> HeldTables::list() const {
  std::map<TableId, HeldTable> holds;
  for (const TableId table : paused_) holds[table];
  for (const auto& [table, cursor] : cursors_) holds[table].cursor = cursor;
  for (const auto& [table, failure] : failures_)
    holds[table].error.emplace(failure.error.fault(), failure.error.what(), failure.error.hint());
  return holds;
}

}  // namespace tailrace::sinks

#include "daemon/status/status_registry.h"

#include <algorithm>

#include "base/tagged.h"

namespace tailrace::daemon {
namespace {

constexpr std::string_view kStatusKey = "status";

}  // namespace

bool LastError::set(const std::optional<Error>& error) {
  const bool had_lasted = std::exchange(lasts, error.has_value());
  if (!error || (had_lasted && message == error->describe())) return false;
  message = error->describe();
  time = wall_clock();
  return true;
}

StatusRegistry::StatusRegistry(const stream::Stream& stream) {
  if (const std::optional<std::string> record = stream.metadata(kStatusKey))
    view_ = decode_record<View>(*record);
}

StatusRegistry::View StatusRegistry::view() const {
  const std::scoped_lock lock(mutex_);
  return view_;
}

StatusRegistry::Sink StatusRegistry::sink(const std::string& name) const {
  const std::scoped_lock lock(mutex_);
  return view_.sinks.contains(name) ? view_.sinks.at(name) : Sink();
}

void StatusRegistry::edit(const std::function<void(View&)>& change) {
  const std::scoped_lock lock(mutex_);
  change(view_);
}

void StatusRegistry::set_running(bool is_running) {
  const std::scoped_lock lock(mutex_);
  view_.is_running = is_running;
  view_.switched_at = wall_clock();
  view_.has_begun = view_.is_full = view_.error.lasts = false;
  view_.merging_since = 0;
  for (auto& [name, table] : view_.tables) table.error.lasts = false;
  for (auto& [name, sink] : view_.sinks) {
    sink.has_begun = sink.error.lasts = false;
    sink.failure.reset();
    sink.busy_since = 0;
  }
}

// A table that reports no freshness keeps the one that it had.
void StatusRegistry::report(const capture::CaptureStatus& capture_status) {
  const std::scoped_lock lock(mutex_);
  const Instant now = wall_clock();
  std::map<TableName, Table> before = std::exchange(view_.tables, {});
  for (const capture::CaptureStatus::Table& reported : capture_status.tables) {
    const auto kept = view_.tables.insert(before.extract(reported.name));
    Table& table = kept.inserted ? kept.position->second : view_.tables[reported.name];
    const Instant floor = kept.inserted ? std::min(table.reported.fresh_until, now) : 0;
    table.reported = reported;
    table.reported.problem.reset();
    table.reported.fresh_until =
        !kept.inserted && reported.fresh_until == 0 ? now : std::max(reported.fresh_until, floor);
    if (table.error.set(reported.problem) || !kept.inserted) needs_saving_ = true;
  }
  view_.held_bytes = capture_status.held_bytes;
  view_.reported_at = now;
  view_.has_begun = true;
  view_.error.lasts = false;
}

void StatusRegistry::fail(const Error& error) {
  const std::scoped_lock lock(mutex_);
  if (view_.error.set(error)) needs_saving_ = true;
  view_.merging_since = 0;
}

void StatusRegistry::report(const std::string& sink, Seq loaded, const LabelCounts& more,
                            const std::map<TableId, sinks::HeldTable>& holds) {
  const std::scoped_lock lock(mutex_);
  Sink& each = view_.sinks[sink];
  if (each.loaded != loaded || each.holds.size() != holds.size()) needs_saving_ = true;
  each.loaded = loaded;
  for (const Label label : kLabels) each.counts[label] += more[label];
  std::optional<Error> error;
  each.holds.clear();
  for (const auto& [table, hold] : holds) {
    each.holds[table] = {hold.cursor, hold.error ? hold.error->describe() : ""};
    keep_graver(error, hold.error);
  }
  if (each.error.set(error)) needs_saving_ = true;
  each.failure.reset();
  each.has_begun = true;
  each.busy_since = 0;
}

void StatusRegistry::report(const std::string& sink, const LabelCounts& more,
                            const std::map<std::string, Error>& stopped_partitions, Instant behind_since,
                            std::uint64_t waiting_records) {
  const std::scoped_lock lock(mutex_);
  Sink& each = view_.sinks[sink];
  for (const Label label : kLabels) {
    each.counts[label] += more[label];
    needs_saving_ = needs_saving_ || more[label] > 0;
  }
  each.stopped_partitions = stopped_partitions;
  each.behind_since = behind_since;
  each.waiting_records = waiting_records;
  if (each.error.set(stopped_partitions.empty() ? std::nullopt
                                                : std::optional(stopped_partitions.begin()->second)))
    needs_saving_ = true;
  each.failure.reset();
  each.has_begun = true;
  each.busy_since = 0;
}

void StatusRegistry::count(const std::string& sink, const sinks::ReplacedValues& more) {
  if (!more.any()) return;
  const std::scoped_lock lock(mutex_);
  view_.sinks[sink].replaced += more;
  needs_saving_ = true;
}

void StatusRegistry::fail(const std::string& sink, const Error& error) {
  const std::scoped_lock lock(mutex_);
  Sink& each = view_.sinks[sink];
  if (each.error.set(error)) needs_saving_ = true;
  each.failure = error;
  each.busy_since = 0;
}

void StatusRegistry::save(stream::Stream& stream, bool always) {
  std::unique_lock lock(mutex_);
  if (!needs_saving_ && !always) return;
  needs_saving_ = false;
  const std::string record = encode_record(view_);
  lock.unlock();
  stream.save_metadata(kStatusKey, record);
}

}  // namespace tailrace::daemon

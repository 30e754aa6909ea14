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
  if (const std::optional<std::string> note = stream.metadata(kStatusKey)) view_ = decode_record<View>(*note);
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

// A table that cannot tell how fresh it is has stayed as it was.
void StatusRegistry::tell(const capture::CaptureStatus& capture_status) {
  const std::scoped_lock lock(mutex_);
  const Instant now = wall_clock();
  std::map<TableName, Table> before = std::exchange(view_.tables, {});
  for (const capture::CaptureStatus::Table& told : capture_status.tables) {
    const auto kept = view_.tables.insert(before.extract(told.name));
    Table& table = kept.inserted ? kept.position->second : view_.tables[told.name];
    const Instant floor = kept.inserted ? std::min(table.told.fresh_until, now) : 0;
    table.told = told;
    table.told.problem.reset();
    table.told.fresh_until =
        !kept.inserted && told.fresh_until == 0 ? now : std::max(told.fresh_until, floor);
    if (table.error.set(told.problem) || !kept.inserted) has_news_ = true;
  }
  view_.held_bytes = capture_status.held_bytes;
  view_.told_at = now;
  view_.has_begun = true;
  view_.error.lasts = false;
}

void StatusRegistry::fail(const Error& error) {
  const std::scoped_lock lock(mutex_);
  if (view_.error.set(error)) has_news_ = true;
  view_.merging_since = 0;
}

void StatusRegistry::tell(const std::string& sink, Seq loaded, const LabelCounts& more,
                          const std::map<TableId, sinks::HeldTable>& holds) {
  const std::scoped_lock lock(mutex_);
  Sink& each = view_.sinks[sink];
  if (each.loaded != loaded || each.holds.size() != holds.size()) has_news_ = true;
  each.loaded = loaded;
  for (const Label label : kLabels) each.counts[label] += more[label];
  std::optional<Error> error;
  each.holds.clear();
  for (const auto& [table, hold] : holds) {
    each.holds[table] = {hold.cursor, hold.error ? hold.error->describe() : ""};
    keep_graver(error, hold.error);
  }
  if (each.error.set(error)) has_news_ = true;
  each.failure.reset();
  each.has_begun = true;
  each.busy_since = 0;
}

void StatusRegistry::tell(const std::string& sink, const LabelCounts& more,
                          const std::map<std::string, Error>& stopped_partitions, Instant behind_since,
                          std::uint64_t waiting_records) {
  const std::scoped_lock lock(mutex_);
  Sink& each = view_.sinks[sink];
  for (const Label label : kLabels) {
    each.counts[label] += more[label];
    has_news_ = has_news_ || more[label] > 0;
  }
  each.stopped_partitions = stopped_partitions;
  each.behind_since = behind_since;
  each.waiting_records = waiting_records;
  if (each.error.set(stopped_partitions.empty() ? std::nullopt
                                                : std::optional(stopped_partitions.begin()->second)))
    has_news_ = true;
  each.failure.reset();
  each.has_begun = true;
  each.busy_since = 0;
}

void StatusRegistry::fail(const std::string& sink, const Error& error) {
  const std::scoped_lock lock(mutex_);
  Sink& each = view_.sinks[sink];
  if (each.error.set(error)) has_news_ = true;
  each.failure = error;
  each.busy_since = 0;
}

void StatusRegistry::save(stream::Stream& stream, bool always) {
  std::unique_lock lock(mutex_);
  if (!has_news_ && !always) return;
  has_news_ = false;
  const std::string note = encode_record(view_);
  lock.unlock();
  stream.save_metadata(kStatusKey, note);
}

}  // namespace tailrace::daemon

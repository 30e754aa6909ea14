#include "sinks/delivery/sink_session.h"

#include <algorithm>

#include "base/text.h"
#include "sinks/delivery/fixed_ranges.h"
#include "sinks/delivery/rewind.h"

namespace tailrace::sinks {
namespace {

constexpr const char* kJoinedKey = "joined";

bool keeps_events(const Route& route, const Sink& sink) {
  return sink.keeps_events() ||
         std::ranges::any_of(route.config.entries(route.source.name), [](const config::TableEntry* entry) {
           return load_of(entry->options) >= Load::kHistory;
         });
}

void for_table(const Schema& schema, const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    throw TableError(error.within("table " + schema.name.text()), schema.table_id);
  }
}

}  // namespace

SinkSession::SinkSession(const Route& route, stream::Stream& stream, Seq joins_at)
    : route_(route),
      stream_(stream),
      on_error_(route.sink.options.text(on_error_option())),
      sink_(connect(route, Intent::kLoad)),
      offset_(open(joins_at)),
      furthest_(sinks::furthest(*sink_, offset_.seq)),
      keys_(route_, *sink_, stream, tables_, [this] { commit(); }),
      writer_(route, *sink_, stream, tables_),
      runs_(route_, *sink_, stream, tables_, writer_),
      holds_(route, stream, *sink_),
      census_(route_, *sink_, stream, tables_) {
  writer_.set_guard([this](const EventBatch& batch) { keys_.admit(batch); });
}

StreamOffset SinkSession::open(Seq joins_at) {
  const Seq trimmed = stream_.log().head().trimmed;
  const StreamOffset initial =
      stream_.offset(trimmed == 0 && keeps_events(route_, *sink_) ? 0 : std::max(joins_at, trimmed));
  const StreamOffset stored = sink_->open(initial);
  check_offset(stored, &stream_);
  if (joins_at > 0 && sink_->metadata(kJoinedKey).empty() && !TargetState::has_any(*sink_) &&
      stored == initial) {
    sink_->set_metadata(kJoinedKey, std::to_string(joins_at));
    sink_->flush(stored);
  }
  if (drop_lost_ranges(*sink_, stream_)) sink_->flush(stored);
  return settle(route_, *sink_, stream_, stored);
}

Seq SinkSession::joined_at() const { return parse_number<Seq>(sink_->metadata(kJoinedKey)).value_or(0); }

void SinkSession::commit(Seq seq) {
  writer_.flush(stream_.offset(seq));
  offset_ = stream_.offset(seq);
}

void SinkSession::commit(AssessedTable& assessed, const TargetState& state) {
  state.save(*sink_, TargetState::name_for(assessed.spec));
  commit();
  assessed.state = state;
  runs_.reread_tables();
  track(state);
  if (state.is_streaming()) holds_.recover(state.table);
}

void SinkSession::save(const AssessedTable& assessed) {
  const std::string name = TargetState::name_for(assessed.spec);
  const std::string before = sink_->metadata(name);
  assessed.state.save(*sink_, name);
  if (sink_->metadata(name) != before) commit();
}

void SinkSession::track(const TargetState& state) {
  holds_.track(state);
  if (state.wants_backfill()) {
    backfill_candidates_.insert(state.table);
  } else {
    backfill_candidates_.erase(state.table);
  }
}

void SinkSession::roll_back() {
  writer_.discard();
  runs_.roll_back();
  // A flush that has failed for one table may have committed others.
  for (auto& [table, assessed] : tables_) {
    const Seq before = assessed.state.resumes_after;
    follow_durable_offset(*sink_, stream_, assessed, loaded());
    if (assessed.state.resumes_after == before) continue;
    assessed.state.save(*sink_, TargetState::name_for(assessed.spec));
    track(assessed.state);
  }
}

void SinkSession::attempt(const std::function<void(bool)>& transaction, bool has_later_events) {
  try {
    transaction(false);
    return;
  } catch (const TableError& error) {
    // The rest of a scan may make room for a row that collides, so its table is held instead.
    const bool may_fit_soon =
        error.is_collision() && stream_.catalog().table(error.table()).scan == stream::Scan::kAgain;
    const bool may_be_mended = has_later_events && !error.is_collision();
    if (error.fault() != Fault::kRejected || !writer_.can_sift() ||
        (on_error_ == "quarantine" ? may_fit_soon : !may_be_mended))
      throw;
  }
  roll_back();
  try {
    transaction(true);
  } catch (const TableError& error) {
    if (error.fault() != Fault::kTransient) roll_back();
    throw;
  }
}

void SinkSession::holding_on_error(const std::function<void()>& work) {
  const Clock::time_point began = Clock::now();
  try {
    work();
  } catch (const TableError& error) {
    if (error.fault() == Fault::kTransient || on_error_ == "stop") throw;
    hold(error, began);
  }
}

bool SinkSession::for_table_or_hold(const Schema& schema, const std::function<void()>& work) {
  const Clock::time_point began = Clock::now();
  try {
    for_table(schema, work);
    return true;
  } catch (const TableError& error) {
    // Nothing has changed shape yet, so the fault is in the set-up.
    const bool is_first_start = furthest_ == 0 && loaded() == 0 && schema.id == schema.table_id;
    if (is_first_start && on_error_ == "stop") throw;
    if (is_cut_off_by(error)) throw;
    hold(error, began);
    return false;
  }
}

// A lock on one target passes too, but the other tables need not wait for it.
bool SinkSession::is_cut_off_by(const Error& error) {
  auto* const catalog = capability<TableCatalog>(*sink_);
  return error.fault() == Fault::kTransient && (catalog == nullptr || !catalog->is_connected());
}

void SinkSession::hold(const TableError& error, Clock::time_point began, bool needs_event) {
  suspend(error.table());
  holds_.fail(error, Clock::now() - began, needs_event);
}

void SinkSession::suspend(TableId table) {
  tables_.erase(table);
  roll_back();
  give_cursor(table);
}

void SinkSession::give_cursor(TableId table) {
  if (!holds_.has_cursor(table)) keep_range_for(*sink_, table, loaded());
  holds_.stop(table, loaded(), furthest_);
  commit();
}

}  // namespace tailrace::sinks

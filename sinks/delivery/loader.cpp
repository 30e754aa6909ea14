#include "sinks/delivery/loader.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "sinks/backfill/backfill.h"
#include "sinks/delivery/fixed_ranges.h"
#include "sinks/delivery/left_behind.h"
#include "sinks/delivery/rewind.h"
#include "sinks/delivery/shard_columns.h"
#include "sinks/naming/table_naming.h"
#include "sinks/sql/former_origin.h"
#include "sinks/sql/sql_sink.h"

namespace tailrace::sinks {
namespace {

constexpr std::chrono::seconds kReviewEvery(10);
// The stream's head when the sink was first opened.
constexpr const char* kJoinedKey = "joined";

bool keeps_events(const Route& route, const Sink& sink) {
  return sink.keeps_events() ||
         std::ranges::any_of(route.config.entries(route.source.name), [](const config::TableEntry* entry) {
           return load_of(entry->options) >= Load::kHistory;
         });
}

// Whether the row index holds all of the table, in the form that this version needs.
bool can_backfill(const stream::Catalog& catalog, const Schema& schema) {
  const stream::TableState state = catalog.table(schema.table_id);
  if (!state.is_complete || catalog.newest(schema.name)->id != schema.id ||
      catalog.is_retired(schema.table_id))
    return false;
  const Schema& scanned = catalog.schema(state.scanned_as);
  return scanned.key_signature() == schema.key_signature() && scanned.fingerprints == schema.fingerprints &&
         scanned.shard == schema.shard;
}

// Whether no scan is under way, or is still to bring the values of a new column. The table has been scanned.
bool has_all_values(const stream::Catalog& catalog, const Schema& schema) {
  const stream::TableState state = catalog.table(schema.table_id);
  const Schema& scanned = catalog.schema(state.scanned_as);
  return state.scan == stream::Scan::kNone && std::ranges::all_of(schema.columns, [&](const Column& column) {
           return scanned.column(column.id) != nullptr;
         });
}

void for_table(const Schema& schema, const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    throw TableError(error.within("table " + schema.name.text()), schema.table_id);
  }
}

// Capture may be far behind, so the present could be later than the events that follow.
Instant time_of(const stream::Log& log, Seq seq) {
  Instant time = wall_clock();
  if (seq > log.head().trimmed) log.each(seq - 1, seq, [&](const Event& event) { time = event.origin.time; });
  return time;
}

}  // namespace

Loader::Loader(const Route& route, stream::Stream& stream, TargetClaims& claims, Seq joins_at)
    : route_(route),
      stream_(stream),
      claims_(claims),
      on_error_(route.sink.options.text(on_error_option())),
      sink_(connect(route, Intent::kLoad)),
      target_catalog_(capability<TableCatalog>(*sink_)),
      offset_(open(joins_at)),
      loaded_(offset_.seq),
      furthest_(furthest(*sink_, loaded_)),
      writer_(route, *sink_, stream, tables_),
      runs_(route_, *sink_, stream, tables_, writer_),
      holds_(route, stream, *sink_),
      hiding_(route, *sink_, stream),
      census_(route_, *sink_, stream, tables_),
      review_at_(Clock::now() + kReviewEvery) {}

StreamOffset Loader::open(Seq joins_at) {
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

ReplacedValues Loader::take_replaced() {
  auto* const sql_sink = capability<SqlSink>(*sink_);
  return sql_sink == nullptr ? ReplacedValues() : sql_sink->take_replaced();
}

bool Loader::load_some() {
  bool has_worked = true;
  holding_on_error([&] { has_worked = step(); });
  return has_worked;
}

bool Loader::step() {
  if (Clock::now() >= review_at_) review();
  if (holds_.wake(false)) catalog_version_ = 0;
  for (const TableId table : hiding_.take_due(tables_)) {
    tables_.erase(table);
    catalog_version_ = 0;
  }
  // The head is read first, so that every version with events before it is in the catalog.
  const Seq whole = stream_.log().head().whole;
  prepare_tables();
  if (backfill_targets()) return true;
  const bool has_retried = loaded_ >= furthest_ && writer_.write_due(loaded_);
  if (has_retried) commit(loaded_);
  census_.plan(whole);
  const bool has_events = whole > gathers_until();
  if (has_events) load_run(whole);
  // A held table waits for the others, since it can go no further than they, and its cure may be the last
  // event.
  const bool has_caught_up = loaded_ >= whole && catch_up_a_table();
  const bool has_lost_rows = census_.has_plan() && loaded_ == whole && loaded_ >= furthest_ && count_rows();
  return has_caught_up || has_retried || has_events || has_lost_rows;
}

// Returns whether any target has to be prepared again: one that was made anew may have other columns too.
bool Loader::count_rows() {
  const RowCensus::Result result = census_.count();
  for (const TableId table : result.emptied) {
    AssessedTable& assessed = tables_.at(table);
    log::warn(fmt::format("{}: table {}: target {} has lost its rows, and is filled again", route_.describe(),
                          assessed.state.table_name, assessed.spec.target.text()));
    assessed.state.apply(TargetTransition::kLostValues);
    save(assessed);
    tables_.erase(table);
  }
  if (result.has_metadata) commit(loaded_);
  for (const TableId table : result.unreadable) tables_.erase(table);
  if (result.emptied.empty() && result.unreadable.empty()) return false;
  catalog_version_ = 0;
  return true;
}

void Loader::finish() {
  is_finishing_ = true;
  if (holds_.wake(true)) catalog_version_ = 0;
  census_.make_due();
}

Seq Loader::gathers_until() const {
  const bool gathers = !is_finishing_ && Clock::now() < flush_at_;
  return gathers ? loaded_ + (sink_->traits().flush.run_events / 2) : loaded_;
}

void Loader::wait_for_work(Duration longest) const {
  const Seq until = gathers_until();
  if (until > loaded_) longest = std::min(longest, std::chrono::ceil<Duration>(flush_at_ - Clock::now()));
  stream_.log().wait_past(until, longest, route_.stop);
}

// While no event comes, nothing else would notice a target that was restored.
void Loader::review() {
  if (sink_->peek() != offset_)
    throw Error(Fault::kTransient, "its mark has changed, as it does when it is restored from a backup");
  review_at_ = Clock::now() + kReviewEvery;
}

void Loader::prepare_tables() {
  const stream::Catalog& catalog = stream_.catalog();
  const std::uint64_t version = catalog.version();
  if (catalog_version_ == version) return;
  catalog_version_ = version;
  runs_.reread_tables();
  std::vector<std::pair<SchemaPtr, config::Options>> due;
  std::vector<TableName> targets;
  const std::vector<SchemaPtr> newest = catalog.newest();
  introduce_tables(*sink_, stream_);
  for (const SchemaPtr& schema : newest) {
    const TableId id = schema->table_id;
    if (holds_.is_paused(id) && !holds_.has_cursor(id)) give_cursor(id);
    const bool is_prepared = tables_.contains(id) && tables_.at(id).spec.schema == schema.get();
    if (is_over(id)) {
      holds_.recover(id);
      claims_.release(route_, *schema);
      continue;
    }
    if (is_prepared || holds_.is_waiting(id)) continue;
    for_table_or_hold(*schema, [&] {
      const std::optional<config::Options> table =
          route_.config.table_options(route_.source.name, schema->name, schema->in_default_space);
      if (!table || !config::goes_to(*table, route_.sink)) return;
      targets.push_back(sink_->target(*schema, *table));
      due.emplace_back(schema, *table);
    });
  }
  if (target_catalog_ != nullptr) target_catalog_->prefetch(targets);
  for (const auto& each : due) for_table_or_hold(*each.first, [&] { prepare(*each.first, each.second); });
  if (target_catalog_ != nullptr) target_catalog_->prefetch({});
  report_left_behind(route_, *sink_, stream_);
}

// A retired table still gets its last events, unless they are all from before the sink was added.
bool Loader::is_over(TableId table) const {
  if (!stream_.catalog().is_retired(table) || holds_.has_cursor(table)) return false;
  const Seq last = stream_.catalog().table(table).last_seq;
  return last <= loaded_ ||
         (last <= parse_number<Seq>(sink_->metadata(kJoinedKey)).value_or(0) && !tables_.contains(table));
}

bool Loader::for_table_or_hold(const Schema& schema, const std::function<void()>& work) {
  const Clock::time_point began = Clock::now();
  try {
    for_table(schema, work);
    return true;
  } catch (const TableError& error) {
    // Nothing has changed shape yet, so the fault is in the set-up.
    const bool is_first_start = furthest_ == 0 && loaded_ == 0 && schema.id == schema.table_id;
    if (is_first_start && on_error_ == "stop") throw;
    // A lock on one target passes too, but the other tables need not wait for it.
    if (error.fault() == Fault::kTransient &&
        (target_catalog_ == nullptr || !target_catalog_->is_connected()))
      throw;
    hold(error, began);
    return false;
  }
}

void Loader::prepare(const Schema& schema, const config::Options& table) {
  if (stream_.hidden().awaits_capture(schema.table_id) && !stream_.catalog().is_retired(schema.table_id)) {
    throw Error(Fault::kOperatorAction,
                "a column is newly hidden, and the table has not been captured under that configuration yet",
                "run `tailrace run`; if it reports a problem with this table, mend that first");
  }
  const TableName target = sink_->target(schema, table);
  claims_.claim(route_, *sink_, schema, table, target);
  if (move_from_former_origin(*sink_, stream_, {.schema = &schema, .target = target})) commit(loaded_);
  AssessedTable assessed = assess(route_, *sink_, schema, table, &stream_, loaded_);
  follow_durable_offset(*sink_, stream_, assessed, loaded_);
  if (!hiding_.admit(assessed, table, loaded_, [&] { commit(loaded_); })) {
    suspend(schema.table_id);
    return;
  }
  // Another's target is checked and shaped before the target state makes it ours. Otherwise the target state
  // comes first, to tell after a kill that we have created the target, or that a new column lacks its values.
  const bool is_adopted = !assessed.spec.is_ours && !assessed.state.is_being_created();
  if (is_adopted) sink_->prepare(assessed.spec);
  assessed.spec.is_ours = true;
  follow_version(assessed);
  save(assessed);
  holds_.track(assessed.state);
  if (!is_adopted && (assessed.state.is_whole() || assessed.state.is_being_created()))
    sink_->prepare(assessed.spec);
  if (assessed.state.is_being_created()) {
    assessed.state.apply(TargetTransition::kCreated);
    save(assessed);
  }
  if (assessed.state.is_streaming()) holds_.recover(schema.table_id);
  // A table that was renamed may go on in the target of its old name.
  std::erase_if(tables_, [&](const auto& each) {
    return each.second.spec.target == assessed.spec.target && stream_.catalog().is_retired(each.first) &&
           TargetState::name_for(each.second.spec) == TargetState::name_for(assessed.spec);
  });
  census_.watch(assessed);
  tables_.insert_or_assign(schema.table_id, std::move(assessed));
}

// What a new version asks of the rows is done before the target state names it, or in the same transaction.
void Loader::follow_version(AssessedTable& assessed) {
  const Schema& schema = *assessed.spec.schema;
  const TargetState stored = TargetState::of(*sink_, assessed.spec);
  if (stored.lineage != assessed.state.lineage || stored.version == schema.id) return;
  const Schema& before = stream_.catalog().schema(stored.version);
  writer_.retry_entries(schema.table_id);
  if (!assessed.has_rows) return;
  if (reuses_a_column(stream_, assessed, before)) assessed.state.apply(TargetTransition::kLostValues);
  const std::vector<VacatedColumn> vacated = vacated_columns(stream_, assessed, before);
  if (vacated.empty() || target_catalog_ == nullptr) return;
  // Altering the target hides that it lacks values, so that is recorded first.
  AssessedTable unaltered = assessed;
  unaltered.state.version = stored.version;
  unaltered.state.version_digest = stored.version_digest;
  save(unaltered);
  sink_->prepare(assessed.spec);
  target_catalog_->vacate(assessed.spec, vacated);
}

void Loader::save(const AssessedTable& assessed) {
  const std::string name = TargetState::name_for(assessed.spec);
  const std::string before = sink_->metadata(name);
  assessed.state.save(*sink_, name);
  if (sink_->metadata(name) != before) commit(loaded_);
}

bool Loader::backfill_targets() {
  const auto due_in = [&](const stream::Catalog& catalog) {
    std::vector<TableId> due;
    for (const auto& [table, assessed] : tables_) {
      if (!assessed.state.wants_backfill() || !can_backfill(catalog, *assessed.spec.schema)) continue;
      // A repair waits for the values of a scan, and for a replay to end.
      const bool is_settled = has_all_values(catalog, *assessed.spec.schema) && loaded_ >= furthest_;
      if (!assessed.state.is_whole() || is_settled) due.push_back(table);
    }
    return due;
  };
  if (due_in(stream_.catalog()).empty()) return false;
  const stream::Snapshot snapshot(stream_);
  const Seq seq = snapshot.head().whole;
  if (snapshot.head().last != seq) return false;
  prepare_tables();
  while (loaded_ < seq) load_run(seq);
  for (const TableId table : due_in(snapshot.catalog()))
    backfill_target(table, snapshot, time_of(stream_.log(), seq));
  return true;
}

void Loader::mend(const TableName& table) {
  const stream::Snapshot snapshot(stream_);
  is_finishing_ = true;
  while (load_some()) {
  }
  const SchemaPtr schema = snapshot.catalog().newest(table);
  const auto assessed = schema ? tables_.find(schema->table_id) : tables_.end();
  if (assessed == tables_.end() || assessed->second.holds_events || !assessed->second.state.is_whole())
    return;
  if (snapshot.head().last == loaded_ && can_backfill(snapshot.catalog(), *schema))
    holding_on_error([&] { backfill_target(schema->table_id, snapshot, wall_clock()); });
}

// A target that cannot take so many deletes has no use for later events. So it is held whatever on_error
// says.
void Loader::backfill_target(TableId table, const stream::Snapshot& snapshot, Instant time) {
  const Clock::time_point began = Clock::now();
  AssessedTable& assessed = tables_.at(table);
  const Schema& schema = *assessed.spec.schema;
  const bool has_new_key = assessed.state.key != schema.key_signature();
  std::unique_ptr<BackfillSource> backfill_source;
  const auto prepare_both = [&] {
    sink_->prepare(assessed.spec);
    backfill_source = backfill_source_for(assessed, snapshot);
  };
  if (!for_table_or_hold(schema, prepare_both)) return;
  // While a scan's deletes are held, a backfill from the source must not make them either.
  const DeleteLimit max_deletes = stream_.catalog().delete_guard().limit(
      schema,
      {.share = assessed.max_deletes, .has_floor = snapshot.catalog().table(table).held_deletes == 0});
  LabelCounts counts;
  const auto transaction = [&](bool sifts) {
    writer_.before_backfill(assessed);
    counts = backfill(route_, *sink_, assessed.spec, *backfill_source,
                      {.seq = loaded_, .origin = {.time = time, .scan = true}}, max_deletes,
                      [&](std::span<const Delivery> some) { writer_.write({.deliveries = some}, sifts); });
    TargetState state = assessed.state;
    // Earlier versions that a replay brought back would stay open beside those of a repair.
    if (!state.is_whole() || counts[Label::kNew] + counts[Label::kChanged] > 0) state.backfilled_at = loaded_;
    if (has_new_key && !assessed.holds_events) state.keyed_at = loaded_;
    state.key = schema.key_signature();
    state.apply(TargetTransition::kBackfilled);
    census_.record_backfill(assessed, snapshot.catalog().table(table), loaded_);
    commit(assessed, state);
  };
  try {
    attempt(transaction, false);
  } catch (const stream::DeletesHeld& error) {
    hold({error.within("table " + schema.name.text()), table}, began, true);
    return;
  } catch (const TableError&) {
    throw;
  } catch (const Error& error) {  // The source may have changed the table while it was read.
    if (error.fault() == Fault::kTransient) throw;
    hold({error.within("table " + schema.name.text()), table}, began);
    return;
  }
  log::info(fmt::format("{}: table {}: target brought up to date: {} new, {} changed, {} deleted",
                        route_.describe(), schema.name.text(), counts[Label::kNew], counts[Label::kChanged],
                        counts[Label::kDeleted]));
}

std::unique_ptr<BackfillSource> Loader::backfill_source_for(const AssessedTable& assessed,
                                                            const stream::Snapshot& snapshot) {
  const Schema& schema = *assessed.spec.schema;
  if (!schema.fingerprints || schema.key.empty()) return from_index(snapshot, schema, route_.stop);
  return assessed.is_reloaded ? from_source(route_, schema, snapshot)
                              : from_checked_source(route_, schema, snapshot, stream_);
}

void Loader::load_run(Seq whole) {
  const EventRange range =
      fixed(loaded_ < furthest_ ? EventRange{loaded_, std::min(whole, furthest_), Pass::kReplay}
                                : EventRange{loaded_, whole});
  attempt([&](bool sifts) {
    const Seq end = runs_.write(range, sifts);
    if (range.fixed_end != 0) release_range(*sink_, range);
    commit(end);
  });
  // Only a sink that has caught up waits for more.
  flush_at_ = loaded_ == whole ? Clock::now() + sink_->traits().flush.interval : Clock::time_point();
}

EventRange Loader::fixed(EventRange range) {
  if (sink_->traits().atomicity != Atomicity::kTable) return range;
  const std::optional<Seq> earlier = find_fixed_end(*sink_, range);
  range.fixed_end = earlier ? *earlier : runs_.end_of_run(range);
  if (!earlier) {
    fix_range(*sink_, range, stream_.offset(range.fixed_end));
    commit(loaded_);
  }
  return range;
}

// It waits for a replay to end, which would take its next events for ones that it has had.
bool Loader::catch_up_a_table() {
  if (loaded_ < furthest_) return false;
  const auto found =
      std::ranges::find_if(tables_, [](const auto& each) { return each.second.state.is_held(); });
  if (found == tables_.end()) return false;
  const TableId table = found->first;
  AssessedTable& assessed = found->second;
  const Seq cursor = assessed.state.resumes_after;
  const Seq had = std::min(assessed.state.held_at().value_or(0), loaded_);
  const bool has_events = stream_.catalog().table(table).last_seq > cursor;
  const bool is_trimmed = has_events && cursor < stream_.log().head().trimmed;
  const bool writes = has_events && !is_trimmed && cursor < loaded_;
  EventRange range = cursor < had ? EventRange{cursor, had, Pass::kReplay, table}
                                  : EventRange{cursor, loaded_, Pass::kFirst, table};
  if (writes) range = fixed(range);
  if (is_trimmed) {
    log::warn(
        fmt::format("{}: table {}: its events after {} are no longer retained; it is filled from the rows "
                    "as they are now",
                    route_.describe(), assessed.state.table_name, cursor));
  }
  attempt([&](bool sifts) {
    TargetState state = assessed.state;
    if (!has_events) state.resumes_after = loaded_;
    if (writes) state.resumes_after = runs_.write(range, sifts);
    state.apply(state.resumes_after >= loaded_ ? TargetTransition::kCaughtUp : TargetTransition::kHeld,
                state.resumes_after);
    if (is_trimmed) state.apply(TargetTransition::kMissedEvents);
    release_range(*sink_, range);
    commit(assessed, state);
  });
  return true;
}

void Loader::attempt(const std::function<void(bool)>& transaction, bool has_later_events) {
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

void Loader::holding_on_error(const std::function<void()>& work) {
  const Clock::time_point began = Clock::now();
  try {
    work();
  } catch (const TableError& error) {
    if (error.fault() == Fault::kTransient || on_error_ == "stop") throw;
    hold(error, began);
  }
}

void Loader::hold(const TableError& error, Clock::time_point began, bool needs_event) {
  suspend(error.table());
  holds_.fail(error, Clock::now() - began, needs_event);
}

void Loader::suspend(TableId table) {
  tables_.erase(table);
  roll_back();
  give_cursor(table);
}

void Loader::give_cursor(TableId table) {
  if (!holds_.has_cursor(table)) keep_range_for(*sink_, table, loaded_);
  holds_.stop(table, loaded_, furthest_);
  commit(loaded_);
}

void Loader::roll_back() {
  writer_.discard();
  runs_.roll_back();
  // A flush that has failed for one table may have committed others.
  for (auto& [table, assessed] : tables_) {
    const Seq before = assessed.state.resumes_after;
    follow_durable_offset(*sink_, stream_, assessed, loaded_);
    if (assessed.state.resumes_after == before) continue;
    assessed.state.save(*sink_, TargetState::name_for(assessed.spec));
    holds_.track(assessed.state);
  }
}

void Loader::commit(AssessedTable& assessed, const TargetState& state) {
  state.save(*sink_, TargetState::name_for(assessed.spec));
  commit(loaded_);
  assessed.state = state;
  runs_.reread_tables();
  holds_.track(state);
  if (state.is_streaming()) holds_.recover(state.table);
}

void Loader::commit(Seq seq) {
  writer_.flush(stream_.offset(seq));
  offset_ = stream_.offset(loaded_ = seq);
}

}  // namespace tailrace::sinks

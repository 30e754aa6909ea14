#include "sinks/delivery/loader.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "db/database.h"
#include "sinks/backfill/backfill.h"
#include "sinks/delivery/left_behind.h"
#include "sinks/delivery/rewind.h"
#include "sinks/delivery/shard_columns.h"
#include "sinks/sql/former_origin.h"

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

bool is_connected(Sink& sink) {
  db::Database* const database = sink.database();
  if (database == nullptr) return false;
  try {
    database->rollback();
    database->query("SELECT 1");
    return true;
  } catch (const Error&) {
    return false;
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
      on_error_(route.sink.options.text("on_error", "stop")),
      sink_(connect(route, Intent::kLoad)),
      offset_(open(joins_at)),
      loaded_(offset_.seq),
      furthest_(furthest(*sink_, loaded_)),
      writer_(route, *sink_, stream, feeds_),
      runs_(route_, *sink_, stream, feeds_, writer_),
      holds_(route, stream, *sink_),
      hiding_(route, *sink_, stream),
      census_(*sink_, stream, feeds_),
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
    sink_->commit(stored);
  }
  return settle(route_, *sink_, stream_, stored);
}

bool Loader::load_some() {
  bool has_worked = true;
  holding_on_error([&] { has_worked = step(); });
  return has_worked;
}

bool Loader::step() {
  if (Clock::now() >= review_at_) review();
  if (holds_.wake(false)) catalog_version_ = 0;
  for (const TableId table : hiding_.take_due(feeds_)) {
    feeds_.erase(table);
    catalog_version_ = 0;
  }
  // The head is read first, so that every version with events before it is in the catalog.
  const Seq whole = stream_.log().head().whole;
  prepare_tables();
  if (backfill_targets()) return true;
  const bool has_retried = loaded_ >= furthest_ && writer_.write_due(loaded_);
  if (has_retried) commit(loaded_);
  census_.plan(whole);
  const bool has_events = loaded_ < whole;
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
    AssessedTable& feed = feeds_.at(table);
    log::warn(fmt::format("{}: table {}: target {} has lost its rows, and is filled again", route_.describe(),
                          feed.state.table_name, feed.spec.target.text()));
    feed.state.needs_repair = true;
    save(feed);
    feeds_.erase(table);
  }
  if (result.has_metadata) commit(loaded_);
  for (const TableId table : result.unreadable) feeds_.erase(table);
  if (result.emptied.empty() && result.unreadable.empty()) return false;
  catalog_version_ = 0;
  return true;
}

void Loader::retry_holds() {
  if (holds_.wake(true)) catalog_version_ = 0;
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
  if (std::exchange(catalog_version_, version) == version) return;
  runs_.reread_feeds();
  std::vector<std::pair<SchemaPtr, config::Options>> due;
  std::vector<TableName> targets;
  for (const SchemaPtr& schema : catalog.newest()) {
    const TableId id = schema->table_id;
    if (holds_.is_paused(id) && !holds_.has_cursor(id)) {
      holds_.stop(id, loaded_, furthest_);
      commit(loaded_);
    }
    const bool is_prepared = feeds_.contains(id) && feeds_.at(id).spec.schema == schema.get();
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
  sink_->foresee(targets);
  for (const auto& each : due) for_table_or_hold(*each.first, [&] { prepare(*each.first, each.second); });
  sink_->foresee({});
  report_left_behind(route_, *sink_, stream_);
}

// A retired table still gets its last events, unless they are all from before the sink was added.
bool Loader::is_over(TableId table) const {
  if (!stream_.catalog().is_retired(table) || holds_.has_cursor(table)) return false;
  const Seq last = stream_.catalog().table(table).last_seq;
  return last <= loaded_ ||
         (last <= parse_number<Seq>(sink_->metadata(kJoinedKey)).value_or(0) && !feeds_.contains(table));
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
    if (error.fault() == Fault::kTransient && !is_connected(*sink_)) throw;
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
  AssessedTable feed = assess(route_, *sink_, schema, table, &stream_, loaded_);
  if (!hiding_.admit(feed, table, loaded_, [&] { commit(loaded_); })) {
    suspend(schema.table_id);
    return;
  }
  // Another's target is checked and shaped before the target state makes it ours. Otherwise the target state
  // comes first, to tell after a kill that we have created the target, or that a new column lacks its values.
  const bool is_adopted = !feed.spec.is_ours && !feed.state.is_being_created;
  if (is_adopted) sink_->prepare(feed.spec);
  feed.spec.is_ours = true;
  follow_version(feed);
  save(feed);
  holds_.note(feed.state);
  if (!is_adopted && (feed.state.is_whole || feed.state.is_being_created)) sink_->prepare(feed.spec);
  if (feed.state.is_being_created) {
    feed.state.is_being_created = false;
    save(feed);
  }
  if (feed.state.is_whole && !feed.state.held_at) holds_.recover(schema.table_id);
  // A table that was renamed may go on in the target of its old name.
  std::erase_if(feeds_, [&](const auto& each) {
    return each.second.spec.target == feed.spec.target && stream_.catalog().is_retired(each.first) &&
           TargetState::name_for(each.second.spec) == TargetState::name_for(feed.spec);
  });
  census_.watch(feed);
  feeds_.insert_or_assign(schema.table_id, std::move(feed));
}

// What a new version asks of the rows is done before the target state names it, or in the same transaction.
void Loader::follow_version(AssessedTable& feed) {
  const Schema& schema = *feed.spec.schema;
  const TargetState stored = TargetState::of(*sink_, feed.spec);
  if (stored.lineage != feed.state.lineage || stored.version == schema.id) return;
  const Schema& before = stream_.catalog().schema(stored.version);
  writer_.retry_entries(schema.table_id);
  if (!feed.has_rows) return;
  if (reuses_a_column(stream_, feed, before)) feed.state.needs_repair = true;
  const std::vector<VacatedColumn> vacated = vacated_columns(stream_, feed, before);
  if (vacated.empty()) return;
  // Altering the target hides that it lacks values, so that is recorded first.
  AssessedTable unaltered = feed;
  unaltered.state.version = stored.version;
  unaltered.state.version_digest = stored.version_digest;
  save(unaltered);
  sink_->prepare(feed.spec);
  sink_->vacate(feed.spec, vacated);
}

void Loader::save(const AssessedTable& feed) {
  const std::string name = TargetState::name_for(feed.spec);
  const std::string before = sink_->metadata(name);
  feed.state.save(*sink_, name);
  if (sink_->metadata(name) != before) commit(loaded_);
}

bool Loader::backfill_targets() {
  const auto due_in = [&](const stream::Catalog& catalog) {
    std::vector<TableId> due;
    for (const auto& [table, feed] : feeds_) {
      if (!feed.state.wants_backfill() || !can_backfill(catalog, *feed.spec.schema)) continue;
      // A repair waits for the values of a scan, and for a replay to end.
      const bool is_settled = has_all_values(catalog, *feed.spec.schema) && loaded_ >= furthest_;
      if (!feed.state.is_whole || is_settled) due.push_back(table);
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
    fill_target(table, snapshot, time_of(stream_.log(), seq));
  return true;
}

void Loader::mend(const TableName& table) {
  const stream::Snapshot snapshot(stream_);
  while (load_some()) {
  }
  const SchemaPtr schema = snapshot.catalog().newest(table);
  const auto feed = schema ? feeds_.find(schema->table_id) : feeds_.end();
  if (feed == feeds_.end() || feed->second.holds_events || !feed->second.state.is_whole) return;
  if (snapshot.head().last == loaded_ && can_backfill(snapshot.catalog(), *schema))
    holding_on_error([&] { fill_target(schema->table_id, snapshot, wall_clock()); });
}

// A target that cannot take so many deletes has no use for later events. So it is held whatever on_error
// says.
void Loader::fill_target(TableId table, const stream::Snapshot& snapshot, Instant time) {
  const Clock::time_point began = Clock::now();
  AssessedTable& feed = feeds_.at(table);
  const Schema& schema = *feed.spec.schema;
  const bool has_new_key = feed.state.key != schema.key_signature();
  std::unique_ptr<BackfillSource> backfill_source;
  const auto prepare_both = [&] {
    sink_->prepare(feed.spec);
    backfill_source = backfill_source_for(feed, snapshot);
  };
  if (!for_table_or_hold(schema, prepare_both)) return;
  // While a scan's deletes are held, a backfill from the source must not make them either.
  const DeleteLimit max_deletes = stream_.catalog().delete_guard().limit(
      schema, {.share = feed.max_deletes, .has_floor = snapshot.catalog().table(table).held_deletes == 0});
  LabelCounts counts;
  const auto transaction = [&](bool sifts) {
    writer_.before_backfill(feed);
    counts = backfill(route_, *sink_, feed.spec, *backfill_source,
                      {.seq = loaded_, .origin = {.time = time, .scan = true}}, max_deletes,
                      [&](std::span<const Delivery> some) { writer_.write(some, Pass::kFirst, sifts); });
    TargetState state = feed.state;
    // Earlier versions that a replay brought back would stay open beside those of a repair.
    if (!std::exchange(state.is_whole, true) || counts[Label::kNew] + counts[Label::kChanged] > 0)
      state.backfilled_at = loaded_;
    if (has_new_key && !feed.holds_events) state.keyed_at = loaded_;
    state.key = schema.key_signature();
    state.is_taken_over = false;
    state.needs_repair = false;
    state.held_at.reset();
    census_.record_backfill(feed, snapshot.catalog().table(table), loaded_);
    commit(feed, state);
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

std::unique_ptr<BackfillSource> Loader::backfill_source_for(const AssessedTable& feed,
                                                            const stream::Snapshot& snapshot) {
  const Schema& schema = *feed.spec.schema;
  if (!schema.fingerprints || schema.key.empty()) return from_index(snapshot, schema, route_.stop);
  return feed.is_reloaded ? from_source(route_, schema, snapshot)
                          : from_checked_source(route_, schema, snapshot, stream_);
}

void Loader::load_run(Seq whole) {
  const EventRange range = loaded_ < furthest_
                               ? EventRange{loaded_, std::min(whole, furthest_), Pass::kReplay}
                               : EventRange{loaded_, whole};
  attempt([&](bool sifts) { commit(runs_.write(range, sifts)); });
}

// It waits for a replay to end, which would take its next events for ones that it has had.
bool Loader::catch_up_a_table() {
  if (loaded_ < furthest_) return false;
  const auto found = std::ranges::find_if(
      feeds_, [](const auto& each) { return each.second.state.held_at && each.second.state.is_whole; });
  if (found == feeds_.end()) return false;
  const TableId table = found->first;
  AssessedTable& feed = found->second;
  const Seq cursor = feed.state.resumes_after;
  const Seq had = std::min(feed.state.held_at.value_or(0), loaded_);
  attempt([&](bool sifts) {
    TargetState state = feed.state;
    if (stream_.catalog().table(table).last_seq <= cursor) {
      state.resumes_after = loaded_;
    } else if (cursor < stream_.log().head().trimmed) {
      log::warn(
          fmt::format("{}: table {}: its events after {} are no longer retained; it is filled from the rows "
                      "as they are now",
                      route_.describe(), state.table_name, cursor));
      state.is_whole = false;
    } else if (cursor < loaded_) {
      state.resumes_after = runs_.write(cursor < had ? EventRange{cursor, had, Pass::kReplay, table}
                                                     : EventRange{cursor, loaded_, Pass::kFirst, table},
                                        sifts);
    }
    state.held_at = std::max(state.held_at.value_or(0), state.resumes_after);
    if (state.resumes_after >= loaded_) state.held_at.reset();
    commit(feed, state);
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
    if (error.fault() != Fault::kRejected || (on_error_ == "quarantine" ? may_fit_soon : !may_be_mended))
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
  roll_back();
  feeds_.erase(table);
  holds_.stop(table, loaded_, furthest_);
  commit(loaded_);
}

void Loader::roll_back() {
  writer_.roll_back();
  runs_.roll_back();
}

void Loader::commit(AssessedTable& feed, const TargetState& state) {
  state.save(*sink_, TargetState::name_for(feed.spec));
  commit(loaded_);
  feed.state = state;
  runs_.reread_feeds();
  holds_.note(state);
  if (state.is_whole && !state.held_at) holds_.recover(state.table);
}

void Loader::commit(Seq seq) {
  writer_.commit(stream_.offset(seq));
  offset_ = stream_.offset(loaded_ = seq);
}

}  // namespace tailrace::sinks

#include "sinks/loader.h"

#include <fmt/core.h>

#include <algorithm>

#include "model/log.h"
#include "sinks/fill.h"
#include "sinks/rewind.h"

namespace tailrace::sinks {
namespace {

// Large runs are much cheaper per row for a database; these limits bound the memory that they take.
constexpr std::size_t kRunBytes = std::size_t{24} << 20U;
constexpr Seq kRunEvents = 100'000;
constexpr std::size_t kReadBytes = std::size_t{1} << 20U;
constexpr std::chrono::seconds kReviewEvery(10);
constexpr Seq kNever = UINT64_MAX;

bool keeps_events(const Route& route, const Sink& sink) {
  return sink.keeps_events() ||
         std::ranges::any_of(route.config.entries(route.source.name), [](const config::TableEntry* entry) {
           return load_of(entry->options) >= Load::kHistory;
         });
}

// Whether the row index holds all of the table, in the form that this version needs.
bool can_fill(const stream::Catalog& catalog, const Schema& schema) {
  const stream::TableState state = catalog.table(schema.table_id);
  if (!state.is_complete || catalog.newest(schema.name)->id != schema.id ||
      catalog.is_retired(schema.table_id))
    return false;
  const Schema& scanned = catalog.schema(state.scanned_as);
  return scanned.key_signature() == schema.key_signature() && scanned.fingerprints == schema.fingerprints;
}

// Capture may be far behind, so the present could be later than the events that follow.
Instant time_of(const stream::Log& log, Seq seq) {
  Instant time = wall_clock();
  if (seq > log.head().trimmed) log.each(seq - 1, seq, [&](const Event& event) { time = event.origin.time; });
  return time;
}

}  // namespace

Loader::Loader(const Route& route, stream::Stream& stream, Claims& claims, Seq joins_at)
    : route_(route),
      stream_(stream),
      claims_(claims),
      sink_(connect(route, Intent::kLoad)),
      review_at_(Clock::now() + kReviewEvery) {
  const Seq trimmed = stream.log().head().trimmed;
  mark_ =
      sink_->open(stream.mark(trimmed == 0 && keeps_events(route, *sink_) ? 0 : std::max(joins_at, trimmed)));
  check_mark(mark_, &stream);
  mark_ = settle(route, *sink_, stream, mark_);
  loaded_ = mark_.seq;
  furthest_ = furthest(*sink_, loaded_);
}

bool Loader::load_some() {
  if (Clock::now() >= review_at_) review();
  // The head is read first, so that every version with events before it is in the catalog.
  const Seq whole = stream_.log().head().whole;
  prepare_tables();
  if (fill_targets()) return true;
  if (loaded_ >= whole) return false;
  load_run(whole);
  return true;
}

std::optional<Error> Loader::problem() const {
  return problems_.empty() ? std::nullopt : std::optional(problems_.begin()->second);
}

// While no event comes, nothing else would notice a target that was restored.
void Loader::review() {
  if (sink_->peek() != mark_)
    throw Error(Fault::kPassing, "its mark has changed, as it does when it is restored from a backup");
  for (const auto& [table, error] : problems_) {
    if (feeds_.contains(table) && feeds_.at(table).held_at_seq != stream_.catalog().table(table).last_seq)
      feeds_.erase(table);
  }
  if (!problems_.empty()) catalog_version_ = 0;
  review_at_ = Clock::now() + kReviewEvery;
}

void Loader::prepare_tables() {
  const stream::Catalog& catalog = stream_.catalog();
  const std::uint64_t version = catalog.version();
  if (std::exchange(catalog_version_, version) == version) return;
  takes_after_.clear();
  for (const SchemaPtr& schema : catalog.newest()) {
    const TableId id = schema->table_id;
    const bool is_prepared = feeds_.contains(id) && feeds_.at(id).task.schema == schema.get();
    if (is_prepared || (catalog.is_retired(id) && catalog.table(id).last_seq <= loaded_)) continue;
    try {
      prepare(*schema);
    } catch (const Error& error) {
      throw error.within("table " + schema->name.text());
    }
  }
}

void Loader::prepare(const Schema& schema) {
  const std::optional<config::Options> table =
      route_.config.table_options(route_.source.name, schema.name, schema.in_default_space);
  if (!table || !config::goes_to(*table, route_.sink)) return;
  claims_.claim(route_, *sink_, schema, *table, sink_->target(schema, *table));
  Feed feed = assess(route_, *sink_, schema, *table, &stream_, loaded_);
  // A target that is new to us is checked and shaped before the record makes it ours. For one that is ours,
  // the record must tell first that a new table or column lacks its values.
  if (!feed.task.is_ours) sink_->prepare(feed.task);
  const std::string name = Record::name_for(feed.task);
  const std::string before = sink_->note(name);
  feed.record.save(*sink_, name);
  if (sink_->note(name) != before) commit();
  if (std::exchange(feed.task.is_ours, true) && feed.record.is_whole) sink_->prepare(feed.task);
  feeds_.insert_or_assign(schema.table_id, std::move(feed));
}

bool Loader::fill_targets() {
  const auto is_due = [&](const stream::Catalog& catalog) {
    return [&](const auto& each) {
      return !each.second.record.is_whole && !each.second.is_held &&
             can_fill(catalog, *each.second.task.schema);
    };
  };
  if (std::ranges::none_of(feeds_, is_due(stream_.catalog()))) return false;
  const stream::Snapshot snapshot(stream_);
  const Seq seq = snapshot.head().whole;
  if (snapshot.head().last != seq) return false;
  prepare_tables();
  while (loaded_ < seq) load_run(seq);
  for (auto& each : feeds_) {
    if (is_due(snapshot.catalog())(each)) fill_target(each.second, snapshot, time_of(stream_.log(), seq));
  }
  return true;
}

void Loader::mend(const TableName& table) {
  const stream::Snapshot snapshot(stream_);
  while (load_some()) {
  }
  const SchemaPtr schema = snapshot.catalog().newest(table);
  const auto feed = schema ? feeds_.find(schema->table_id) : feeds_.end();
  if (feed == feeds_.end() || feed->second.holds_events || !feed->second.record.is_whole) return;
  if (snapshot.head().last == loaded_ && can_fill(snapshot.catalog(), *schema))
    fill_target(feed->second, snapshot, wall_clock());
}

void Loader::fill_target(Feed& feed, const stream::Snapshot& snapshot, Instant time) {
  const Schema& schema = *feed.task.schema;
  Record& record = feed.record;
  const std::string place = "table " + schema.name.text();
  const bool has_new_key = record.key != schema.key_signature();
  try {
    sink_->prepare(feed.task);
  } catch (const Error& error) {
    if (error.fault() == Fault::kPassing || !has_new_key) throw error.within(place);
    leave_out(feed, error.within(place));
    return;
  }
  const bool is_guarded = record.is_taken_over && stream_.note(kAllowDeletesNote) != "1";
  LabelCounts counts;
  try {
    counts =
        fill(route_, *sink_, feed.task, *supply_for(feed, snapshot),
             {.seq = loaded_, .origin = {.time = time, .scan = true}}, is_guarded ? feed.max_deletes : 1);
  } catch (const MassDelete& error) {
    leave_out(feed, error.within(place));
    feed.held_at_seq = snapshot.catalog().table(schema.table_id).last_seq;
    return;
  }
  // Earlier versions that a replay brought back would stay open beside those of a repair.
  if (!std::exchange(record.is_whole, true) || counts[Label::kNew] + counts[Label::kChanged] > 0)
    record.filled_at = loaded_;
  if (has_new_key && !feed.holds_events) record.keyed_at = loaded_;
  record.key = schema.key_signature();
  record.is_taken_over = false;
  record.save(*sink_, Record::name_for(feed.task));
  commit();
  problems_.erase(schema.table_id);
  takes_after_.clear();
  log::info(fmt::format("{}: {}: target brought up to date: {} new, {} changed, {} deleted",
                        route_.describe(), place, counts[Label::kNew], counts[Label::kChanged],
                        counts[Label::kDeleted]));
}

// No later event could be of use to this target, so nothing is gained by holding up the others.
void Loader::leave_out(Feed& feed, const Error& error) {
  const auto [problem, is_new] = problems_.try_emplace(feed.task.schema->table_id, error);
  if (is_new) log::error(problem->second.within(route_.describe()).describe());
  feed.is_held = true;
}

std::unique_ptr<Supply> Loader::supply_for(const Feed& feed, const stream::Snapshot& snapshot) {
  const Schema& schema = *feed.task.schema;
  if (!schema.fingerprints || schema.key.empty()) return from_index(snapshot, schema, route_.stop);
  return feed.is_polled && !feed.is_reloaded ? from_polled_source(route_, schema, snapshot, stream_)
                                             : from_source(route_, schema);
}

void Loader::load_run(Seq whole) {
  if (pass() == Pass::kReplay) whole = std::min(whole, furthest_);
  Seq written = loaded_;
  std::deque<stream::Segment> read;
  // What makes room for a row may come in a later transaction: in a scan's next chunk, or in a replay.
  for (bool at_boundary = false; !at_boundary || (written < whole && sink_->wants_more());) {
    check_stop(route_.stop);
    const bool goes_on = !std::exchange(at_boundary, false) && written > loaded_;
    std::deque<stream::Segment> run;
    Seq end = written;
    for (std::size_t bytes = 0; !at_boundary;) {
      if (read.empty()) read = stream_.log().read(end, whole, kReadBytes);
      const stream::Segment& segment = run.emplace_back(std::move(read.front()));
      read.pop_front();
      end = segment.last_seq();
      bytes += segment.bytes();
      // Commit at the first boundary once half a run is in; a transaction that goes on takes several writes.
      const bool is_enough = goes_on || bytes >= kRunBytes / 2 || end - written >= kRunEvents / 2;
      at_boundary = end == whole || (is_enough && segment.ends_whole());
      if (bytes >= kRunBytes || end - written >= kRunEvents) break;
    }
    write(run, std::exchange(written, end));
  }
  sink_->commit(stream_.mark(written));
  mark_ = stream_.mark(loaded_ = written);
}

void Loader::write(const std::deque<stream::Segment>& segments, Seq after) {
  deliveries_.clear();
  const Schema* schema = nullptr;
  Seq taken_after = 0;
  for (const stream::Segment& segment : segments) {
    stream::Segment::Reader reader(segment);
    while (const Event* event = reader.next()) {
      if (event->seq <= after) continue;
      if (schema == nullptr || schema->id != event->schema) {
        schema = &stream_.catalog().schema(event->schema);
        taken_after = takes_after(*schema);
      }
      if (event->seq > taken_after && (!event->key.empty() || takes(*schema, *event)))
        deliveries_.push_back({schema, *event});
    }
  }
  if (!deliveries_.empty()) sink_->write(deliveries_, pass());
}

// For a reset, or a row without a key.
bool Loader::takes(const Schema& version, const Event& event) {
  const Feed& feed = feeds_.at(version.table_id);
  if (feed.holds_events) return true;
  if (event.label != Label::kReset)
    return pass() == Pass::kFirst || was_reset_.contains(version.table_id);  // Or it would come twice.
  was_reset_.insert(version.table_id);
  return feed.is_reloaded || !route_.keeps_other_rows();
}

Seq Loader::takes_after(const Schema& version) {
  const auto found = feeds_.find(version.table_id);
  const Feed* const feed = found == feeds_.end() ? nullptr : &found->second;
  // A target that an event goes past must not come back with a hole in it.
  if (pass() == Pass::kFirst && met_.insert(version.table_id).second) {
    Record::edit_all(*sink_, [&](const std::string& name, Record& record) {
      if (record.table == version.table_id && (feed == nullptr || name != Record::name_for(feed->task)))
        record.is_whole = false;
    });
  }
  const auto [known, is_new] = takes_after_.try_emplace(version.id, kNever);
  if (is_new && feed != nullptr && feed->record.is_whole &&
      (feed->holds_events || feed->record.key == version.key_signature())) {
    const bool numbers_rows = feed->task.load >= Load::kHistory && !sink_->keeps_events();
    known->second = std::max(
        {feed->record.resumes_after, feed->record.keyed_at, numbers_rows ? feed->record.filled_at : 0});
  }
  return known->second;
}

}  // namespace tailrace::sinks

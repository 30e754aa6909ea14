#include "sinks/delivery/transaction_runs.h"

#include <algorithm>

#include "model/report.h"

namespace tailrace::sinks {
namespace {

// Large runs are much cheaper per row for a database; these limits bound the memory that they take.
constexpr std::size_t kRunBytes = std::size_t{40} << 20U;
constexpr Seq kRunEvents = 200'000;
constexpr std::size_t kReadBytes = std::size_t{1} << 20U;
constexpr Seq kNever = UINT64_MAX;

}  // namespace

Seq TransactionRuns::write(const EventRange& range, bool sifts) {
  Seq written = range.after;
  std::deque<stream::Segment> read;
  std::size_t all_bytes = 0;
  // A sink that takes events one by one gains nothing from having many at hand.
  const std::size_t write_bytes = sink_.keeps_events() ? kReadBytes : kRunBytes;
  // What makes room for a row may come in a later transaction: in a scan's next chunk, or in a replay.
  for (bool at_boundary = false; !at_boundary || (written < range.until && writer_.wants_more());) {
    check_stop(route_.stop);
    at_boundary = false;
    std::deque<stream::Segment> run;
    Seq end = written;
    for (std::size_t bytes = 0; !at_boundary;) {
      if (read.empty()) read = stream_.log().read(end, range.until, kReadBytes);
      const stream::Segment& segment = run.emplace_back(std::move(read.front()));
      read.pop_front();
      end = segment.last_seq();
      bytes += segment.bytes();
      all_bytes += segment.bytes();
      // Commit at the first boundary once half a run is in; a transaction that goes on takes several writes.
      const bool is_enough =
          all_bytes >= room_for(end - range.after, kRunBytes) / 2 || end - range.after >= kRunEvents / 2;
      at_boundary = end == range.until || (is_enough && segment.ends_whole());
      if (bytes >= room_for(end - written, write_bytes) || end - written >= kRunEvents) break;
    }
    hand_over(run, range, sifts);
    written = end;
  }
  return written;
}

void TransactionRuns::hand_over(const std::deque<stream::Segment>& segments, const EventRange& range,
                                bool sifts) {
  deliveries_.clear();
  const Schema* schema = nullptr;
  Seq taken_after = 0;
  for (const stream::Segment& segment : segments) {
    stream::Segment::Reader reader(segment);
    while (const Event* event = reader.next()) {
      if (event->seq <= range.after) continue;
      if (schema == nullptr || schema->id != event->schema) {
        schema = &stream_.catalog().schema(event->schema);
        taken_after = takes_after(*schema, range);
      }
      if (event->seq > taken_after && (!event->key.empty() || takes(*schema, *event, range.pass)))
        deliveries_.push_back({schema, *event});
    }
  }
  writer_.write(deliveries_, range.pass, sifts);
}

// For a reset, or a row without a key.
bool TransactionRuns::takes(const Schema& version, const Event& event, Pass pass) {
  const AssessedTable& feed = feeds_.at(version.table_id);
  if (feed.holds_events) return true;
  if (event.label != Label::kReset)
    return pass == Pass::kFirst || was_reset_.contains(version.table_id);  // Or it would come twice.
  was_reset_.insert(version.table_id);
  return feed.is_reloaded || !route_.keeps_other_rows();
}

Seq TransactionRuns::takes_after(const Schema& version, const EventRange& range) {
  const auto found = feeds_.find(version.table_id);
  const AssessedTable* const feed = found == feeds_.end() ? nullptr : &found->second;
  // A target that an event goes past must not come back with a hole in it.
  if (range.only == 0 && range.pass == Pass::kFirst && met_.insert(version.table_id).second) {
    TargetState::edit_all(sink_, [&](const std::string& name, TargetState& state) {
      if (state.table == version.table_id && !state.held_at &&
          (feed == nullptr || name != TargetState::name_for(feed->spec)))
        state.is_whole = false;
    });
  }
  if (feed == nullptr || (range.only == 0 ? feed->state.held_at.has_value() : range.only != version.table_id))
    return kNever;
  const auto [known, is_new] = takes_after_.try_emplace(version.id, kNever);
  if (is_new && feed->state.is_whole && (feed->holds_events || feed->state.key == version.key_signature())) {
    const bool numbers_rows = feed->spec.load >= Load::kHistory && !sink_.keeps_events();
    known->second = std::max(
        {feed->state.resumes_after, feed->state.keyed_at, numbers_rows ? feed->state.backfilled_at : 0});
  }
  return known->second;
}

}  // namespace tailrace::sinks

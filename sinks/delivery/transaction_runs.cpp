#include "sinks/delivery/transaction_runs.h"

#include <algorithm>

#include "base/tagged.h"
#include "model/report.h"

namespace tailrace::sinks {
namespace {

constexpr std::size_t kReadBytes = std::size_t{1} << 20U;
constexpr Seq kNever = UINT64_MAX;

}  // namespace

// A run ends at the first boundary once half of it is in. A transaction that goes on takes several writes.
bool TransactionRuns::is_enough(Seq events, std::size_t bytes) const {
  const FlushPolicy& policy = sink_.traits().flush;
  return bytes >= room_for(events, policy.run_bytes) / 2 || events >= policy.run_events / 2;
}

Seq TransactionRuns::end_of_run(const EventRange& range) const {
  std::size_t bytes = 0;
  for (Seq end = range.after; end < range.until;) {
    check_stop(route_.stop);
    for (const stream::Segment& segment : stream_.log().read(end, range.until, kReadBytes)) {
      end = segment.last_seq();
      bytes += segment.bytes();
      if (segment.ends_whole() && is_enough(end - range.after, bytes)) return end;
    }
  }
  return range.until;
}

Seq TransactionRuns::write(const EventRange& range, bool sifts) {
  Seq written = range.after;
  std::deque<stream::Segment> read;
  std::size_t all_bytes = 0;
  const FlushPolicy& policy = sink_.traits().flush;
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
      const bool may_end =
          range.fixed_end != 0 ? end >= range.fixed_end : is_enough(end - range.after, all_bytes);
      at_boundary = end == range.until || (may_end && segment.ends_whole());
      if (bytes >= room_for(end - written, policy.batch_bytes) || end - written >= policy.run_events) break;
    }
    hand_over(run, written, range, sifts);
    written = end;
  }
  return written;
}

void TransactionRuns::hand_over(const std::deque<stream::Segment>& segments, Seq after,
                                const EventRange& range, bool sifts) {
  deliveries_.clear();
  const Schema* schema = nullptr;
  Seq taken_after = 0;
  std::pmr::monotonic_buffer_resource befores;
  for (const stream::Segment& segment : segments) {
    stream::Segment::Reader reader(segment, sink_.traits().reads_before ? &befores : nullptr);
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
  writer_.write({deliveries_, range.pass, BatchRange{after, stream_.offset(segments.back().last_seq())}},
                sifts);
}

// For a reset, or a row without a key.
bool TransactionRuns::takes(const Schema& version, const Event& event, Pass pass) {
  const AssessedTable& assessed = tables_.at(version.table_id);
  if (assessed.holds_events) return true;
  if (event.label != Label::kReset)
    return pass == Pass::kFirst || was_reset_.contains(version.table_id);  // Or it would come twice.
  was_reset_.insert(version.table_id);
  return assessed.is_reloaded || !route_.keeps_other_rows();
}

// A target that an event goes past must not come back with a hole in it.
void TransactionRuns::pass_other_targets(TableId table, const AssessedTable* assessed) {
  if (state_names_.empty()) state_names_ = TargetState::names_by_table(sink_);
  const std::string own = assessed == nullptr ? "" : TargetState::name_for(assessed->spec);
  for (auto [each, end] = state_names_.equal_range(table); each != end; ++each) {
    const std::string& name = each->second;
    if (name == own) continue;
    auto state = decode_record<TargetState>(sink_.metadata(name));
    if (state.table != table || state.held_at()) continue;
    state.apply(TargetTransition::kMissedEvents);
    state.save(sink_, name);
  }
}

Seq TransactionRuns::takes_after(const Schema& version, const EventRange& range) {
  const auto found = tables_.find(version.table_id);
  const AssessedTable* const assessed = found == tables_.end() ? nullptr : &found->second;
  if (range.only == 0 && range.pass == Pass::kFirst && met_.insert(version.table_id).second)
    pass_other_targets(version.table_id, assessed);
  if (assessed == nullptr ||
      (range.only == 0 ? assessed->state.held_at().has_value() : range.only != version.table_id))
    return kNever;
  const auto [known, is_new] = takes_after_.try_emplace(version.id, kNever);
  if (is_new && assessed->state.is_whole() &&
      (assessed->holds_events || assessed->state.key == version.key_signature())) {
    const bool numbers_rows = assessed->spec.load >= Load::kHistory && !sink_.keeps_events();
    known->second = std::max({assessed->state.resumes_after, assessed->state.keyed_at,
                              numbers_rows ? assessed->state.backfilled_at : 0});
  }
  return known->second;
}

}  // namespace tailrace::sinks

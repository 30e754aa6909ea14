#include "sinks/delivery/loader.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "sinks/delivery/fixed_ranges.h"
#include "sinks/sql/sql_sink.h"

namespace tailrace::sinks {
namespace {

constexpr std::chrono::seconds kReviewEvery(10);
constexpr Duration kGatherTables(50);

}  // namespace

Loader::Loader(const Route& route, stream::Stream& stream, TargetClaims& claims, Seq joins_at)
    : route_(route),
      stream_(stream),
      session_(route, stream, joins_at),
      preparer_(route_, stream, claims, session_),
      backfiller_(route_, stream, session_),
      review_at_(Clock::now() + kReviewEvery) {}

ReplacedValues Loader::take_replaced() {
  auto* const sql_sink = capability<SqlSink>(session_.sink());
  return sql_sink == nullptr ? ReplacedValues() : sql_sink->take_replaced();
}

bool Loader::load_some() {
  bool has_worked = true;
  try {
    session_.holding_on_error([&] { has_worked = step(); });
  } catch (const KeyNeeded&) {
    session_.roll_back();
  }
  return has_worked;
}

bool Loader::step() {
  if (Clock::now() >= review_at_) review();
  if (session_.holds().wake(false)) preparer_.make_due();
  preparer_.resume_hiding();
  // The head is read first, so that every version with events before it is in the catalog.
  const Seq whole = stream_.log().head().whole;
  preparer_.follow_catalog();
  if (hold_all(session_.keys().before_writes(loaded())) || backfill_targets()) return true;
  const bool has_retried = !session_.is_replaying() && session_.writer().write_due(loaded());
  if (has_retried) session_.commit();
  session_.census().plan(whole);
  const bool has_events = whole > gathers_until();
  if (has_events) load_run(whole);
  // A held table waits for the others, since it can go no further than they, and its cure may be the last
  // event.
  const bool has_caught_up = loaded() >= whole && catch_up_a_table();
  const bool has_lost_rows =
      session_.census().has_plan() && loaded() == whole && !session_.is_replaying() && count_rows();
  const bool has_held = loaded() >= whole && hold_all(session_.keys().after_writes(loaded()));
  return has_caught_up || has_retried || has_events || has_lost_rows || has_held;
}

bool Loader::hold_all(const std::vector<TableError>& errors) {
  for (const TableError& error : errors) session_.hold(error, Clock::now());
  return !errors.empty();
}

// Returns whether any target has to be prepared again: one that was made anew may have other columns too.
bool Loader::count_rows() {
  const RowCensus::Result result = session_.census().count();
  for (const TableId table : result.emptied) {
    AssessedTable& assessed = session_.tables().at(table);
    log::warn(fmt::format("{}: table {}: target {} has lost its rows, and is filled again", route_.describe(),
                          assessed.state.table_name, assessed.spec.target.text()));
    assessed.state.apply(TargetTransition::kLostValues);
    session_.save(assessed);
    preparer_.prepare_again(table);
  }
  if (result.has_metadata) session_.commit();
  for (const TableId table : result.unreadable) preparer_.prepare_again(table);
  return !result.emptied.empty() || !result.unreadable.empty();
}

void Loader::finish() {
  is_finishing_ = true;
  session_.keys().finish();
  if (session_.holds().wake(true)) preparer_.make_due();
  session_.census().make_due();
}

Seq Loader::gathers_until() const {
  const bool gathers = !is_finishing_ && Clock::now() < flush_at_;
  return gathers ? loaded() + (session_.sink().traits().flush.run_events / 2) : loaded();
}

void Loader::wait_for_work(Duration longest) const {
  const Seq until = gathers_until();
  if (until > loaded()) longest = std::min(longest, std::chrono::ceil<Duration>(flush_at_ - Clock::now()));
  stream_.log().wait_past(until, longest, route_.stop);
  // Capture stores new tables one by one, and their targets are much cheaper to prepare together.
  for (std::uint64_t seen = preparer_.version(); stream_.log().head().whole <= loaded();) {
    const std::uint64_t version = stream_.catalog().version();
    if (version < seen + 2) break;
    seen = version;
    stream_.log().wait_past(loaded(), kGatherTables, route_.stop);
  }
}

// While no event comes, nothing else would notice a target that was restored.
void Loader::review() {
  if (session_.sink().peek() != session_.offset())
    throw Error(Fault::kTransient, "its mark has changed, as it does when it is restored from a backup");
  review_at_ = Clock::now() + kReviewEvery;
}

bool Loader::backfill_targets() {
  if (!backfiller_.has_due()) return false;
  const stream::Snapshot snapshot(stream_);
  const Seq seq = snapshot.head().whole;
  if (snapshot.head().last != seq) return false;
  preparer_.follow_catalog();
  while (loaded() < seq) load_run(seq);
  backfiller_.backfill_due(snapshot);
  return true;
}

void Loader::mend(const TableName& table) {
  const stream::Snapshot snapshot(stream_);
  is_finishing_ = true;
  session_.keys().finish();
  while (load_some()) {
  }
  backfiller_.mend(table, snapshot);
}

void Loader::load_run(Seq whole) {
  const EventRange range = fixed(
      session_.is_replaying() ? EventRange{loaded(), std::min(whole, session_.furthest()), Pass::kReplay}
                              : EventRange{loaded(), whole});
  session_.attempt([&](bool sifts) {
    const Seq end = session_.runs().write(range, sifts);
    if (range.fixed_end != 0) release_range(session_.sink(), range);
    session_.commit(end);
  });
  // Only a sink that has caught up waits for more.
  flush_at_ =
      loaded() == whole ? Clock::now() + session_.sink().traits().flush.interval : Clock::time_point();
}

EventRange Loader::fixed(EventRange range) {
  if (session_.sink().traits().atomicity != Atomicity::kTable) return range;
  const std::optional<Seq> earlier = find_fixed_end(session_.sink(), range);
  range.fixed_end = earlier ? *earlier : session_.runs().end_of_run(range);
  if (!earlier) {
    fix_range(session_.sink(), range, stream_.offset(range.fixed_end));
    session_.commit();
  }
  return range;
}

// It waits for a replay to end, which would take its next events for ones that it has had.
bool Loader::catch_up_a_table() {
  if (session_.is_replaying() || !session_.holds().has_cursors()) return false;
  const auto found =
      std::ranges::find_if(session_.tables(), [](const auto& each) { return each.second.state.is_held(); });
  if (found == session_.tables().end()) return false;
  const TableId table = found->first;
  AssessedTable& assessed = found->second;
  const Seq cursor = assessed.state.resumes_after;
  const Seq had = std::min(assessed.state.held_at().value_or(0), loaded());
  const bool has_events = stream_.catalog().table(table).last_seq > cursor;
  const bool is_trimmed = has_events && cursor < stream_.log().head().trimmed;
  const bool writes = has_events && !is_trimmed && cursor < loaded();
  EventRange range = cursor < had ? EventRange{cursor, had, Pass::kReplay, table}
                                  : EventRange{cursor, loaded(), Pass::kFirst, table};
  if (writes) range = fixed(range);
  if (is_trimmed) {
    log::warn(
        fmt::format("{}: table {}: its events after {} are no longer retained; it is filled from the rows "
                    "as they are now",
                    route_.describe(), assessed.state.table_name, cursor));
  }
  session_.attempt([&](bool sifts) {
    TargetState state = assessed.state;
    if (!has_events) state.resumes_after = loaded();
    if (writes) state.resumes_after = session_.runs().write(range, sifts);
    state.apply(state.resumes_after >= loaded() ? TargetTransition::kCaughtUp : TargetTransition::kHeld,
                state.resumes_after);
    if (is_trimmed) state.apply(TargetTransition::kMissedEvents);
    release_range(session_.sink(), range);
    session_.commit(assessed, state);
  });
  return true;
}

}  // namespace tailrace::sinks

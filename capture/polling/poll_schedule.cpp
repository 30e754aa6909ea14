#include "capture/polling/poll_schedule.h"

#include "config/schedule.h"

namespace tailrace::capture {
namespace {

constexpr std::chrono::seconds kDefaultPollEvery(1);
constexpr std::chrono::hours kDefaultSweepEvery(1);
// Any session can get round a trigger, a log table or the binary log, and leave no trace of it.
constexpr std::chrono::hours kSafetySweepEvery(24);

// A clock that was set back puts nothing off.
Clock::time_point after(Instant last, Duration interval) {
  const auto since = std::chrono::floor<Duration>(std::chrono::microseconds(wall_clock() - last));
  if (interval >= kForever) return Clock::now() + kForever;
  return since < Duration(0) ? Clock::now() : Clock::now() + (interval - since);
}

}  // namespace

std::vector<config::OptionSpec> with_poll_schedule(std::vector<config::OptionSpec> others) {
  using enum config::OptionType;
  others.insert(others.end(), {{"every", kDuration}, {"schedule", kSchedule}, {"timezone", kZone}});
  return others;
}

Clock::time_point next_run(const config::Options& options, Instant last, Duration default_every) {
  if (!options.has("schedule")) return after(last, options.duration("every", default_every));
  const Instant next = config::Schedule(options.text("schedule")).next_after(last, options.text("timezone"));
  return after(last, std::chrono::ceil<Duration>(std::chrono::microseconds(next - last)));
}

Clock::time_point next_poll(const Table& table) {
  if (table.is_urgent()) return {};
  return next_run(table.plan.options, table.progress.polled_at, kDefaultPollEvery);
}

// Frequent polls are not worth a write each.
void finish_poll(Table& table, BatchBuilder& builder) {
  table.demand.apply(DemandEvent::kPolled);
  table.progress.polled_at = wall_clock();
  if (table.plan.options.has("schedule") || next_poll(table) >= Clock::now() + std::chrono::seconds(30)) {
    table.progress.save(builder, table.schema->table_id);
  }
  builder.flush();
}

Instant as_instant(Clock::time_point time) {
  return wall_clock() + std::chrono::duration_cast<std::chrono::microseconds>(time - Clock::now()).count();
}

void sweep_if_due(Table& table, BatchBuilder& builder, bool is_needed) {
  const Duration every =
      table.plan.options.duration("sweep_every", is_needed ? kDefaultSweepEvery : kSafetySweepEvery);
  const Clock::time_point due = after(table.progress.scanned_at, every);
  if (table.progress.is_scanning() || due > Clock::now()) return;
  const bool is_owed = table.progress.owes_scan();
  table.begin_scan(builder);
  table.scan.is_sweep = !is_owed;
}

}  // namespace tailrace::capture

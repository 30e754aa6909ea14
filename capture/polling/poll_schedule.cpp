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

config::OptionSpec sweep_option() {
  return {.name = "sweep_every",
          .type = config::OptionType::kDuration,
          .default_help =
              "`\"1h\"` for `timestamp` and `wal`, and where `check` notes that changes can be missed; else "
              "`\"1d\"`",
          .help =
              "The least time between scans of the whole table, or `\"never\"`. A sweep follows a poll; with "
              "`\"0s\"`, every poll. `binlog` looks every 10 seconds whether one is due, and `wal` sweeps "
              "only a table with inheriting tables.",
          .see = "strategies.md"};
}

std::vector<config::OptionSpec> with_poll_schedule(std::vector<config::OptionSpec> others) {
  using enum config::OptionType;
  others.insert(
      others.end(),
      {{.name = "every",
        .type = kDuration,
        .default_help = R"(`"1s"`; `"1m"` for `compare`, `"1h"` for `reload`)",
        .help = "The pause between polls, or `\"never\"`. A restart causes no extra scan."},
       {.name = "schedule", .type = kSchedule, .help = "A cron expression, in place of `every`."},
       {.name = "timezone",
        .type = kZone,
        .default_help =
            "The machine's for `schedule`; for timestamps, UTC or the server's, whichever is behind",
        .help = "The zone of `schedule`, and of timestamps that have none, such as `\"Europe/Berlin\"`."}});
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

#pragma once

#include <vector>

#include "capture/table.h"

// When the strategies that poll do so. The times of the last runs are stored, so a restart causes no extra
// one.
namespace tailrace::capture {

// `others`, and the options `every`, `schedule` and `timezone`.
[[nodiscard]] std::vector<config::OptionSpec> with_poll_schedule(std::vector<config::OptionSpec> others);
[[nodiscard]] config::OptionSpec sweep_option();

// The time that those options give for the run after the one at `last`.
[[nodiscard]] Clock::time_point next_run(const config::Options& options, Instant last,
                                         Duration default_every);

// The same for a strategy whose polls are cheap.
[[nodiscard]] Clock::time_point next_poll(const Table& table);
void finish_poll(Table& table, BatchBuilder& builder);

[[nodiscard]] Instant as_instant(Clock::time_point time);

// Begins a scan if `sweep_every` has passed since the last. That option's default is an hour if changes are
// known to be missed, as `is_needed` says, and else a day.
void sweep_if_due(Table& table, BatchBuilder& builder, bool is_needed);

}  // namespace tailrace::capture

#pragma once

#include <string>
#include <vector>

#include "jobs/history/lines.h"
#include "jobs/history/run.h"

// The lines of a run's file, and what each adds to the run. docs/formats.md describes them.
namespace tailrace::jobs {

// Those that open the start or a resume of `run`, which has the starts before this one.
[[nodiscard]] std::vector<Words> start_lines(const Run& run, const Start& start);
[[nodiscard]] Words entry_line(const std::string& path, const EntryRun& record);
[[nodiscard]] Words steps_line(const std::string& path, const std::vector<StepCounts>& steps);
[[nodiscard]] Words forget_line(const std::string& path);
[[nodiscard]] Words alive_line(Instant time);
[[nodiscard]] Words state_line(State state, Instant time, const std::string& error);

// Throws std::exception if the line makes no sense.
void apply_line(WordReader& line, Run& run);
// Reads only what a `state` line says of the run as a whole, after its first word.
void take_run_state(WordReader& line, Run& run);
// Marks as interrupted whatever has not ended.
void interrupt(Run& run);

}  // namespace tailrace::jobs

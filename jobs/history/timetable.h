#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "config/options.h"
#include "model/calendar.h"

namespace tailrace::jobs {

// What the daemon keeps of a job's schedule.
struct Timetable {
  Instant served = 0;     // No run is owed for a time up to here.
  std::string changes;    // Stands for the changes of its tables that have had their run.
  std::uint64_t run = 0;  // One that the daemon has started or is about to, and that has not ended.
  std::string cause;      // Of that one.

  static std::optional<Timetable> load(const std::filesystem::path& file);
  void save(const std::filesystem::path& file) const;
  bool operator==(const Timetable&) const = default;

  // Nothing if the options name no times.
  [[nodiscard]] std::optional<Instant> next(const config::Options& options) const;
  // Whether a run is to start now. It counts the times that have come as served, unless their run has to
  // wait.
  bool take_turn(const config::Options& options, Instant now, bool is_running);
};

}  // namespace tailrace::jobs

#pragma once

#include <atomic>

#include "jobs/entry.h"

namespace tailrace::jobs {

// One try at an entry, with all of its rows that are left.
struct Attempt {
  const Job& job;
  const Entry& entry;
  Journal& journal;
  std::string prefix;
  config::Variables set;  // By the entries before it.
  std::function<flows::Rows()> rows;
  std::stop_source stop;
  std::atomic<bool> is_overdue = false;  // These say why it is asked to stop.
  std::atomic<bool> is_job_overdue = false;

  // Returns the record, which is durable by then. It throws only if the journal cannot be written.
  EntryRun run();

 private:
  [[nodiscard]] EntryContext make_task() const;
  void run_whole(EntryRun& record) const;
  void run_per_row(EntryRun& record) const;
  void take(const Outcome& outcome, const EntryContext& task, EntryRun& record) const;
  [[nodiscard]] std::string path() const { return prefix + entry.name; }
};

}  // namespace tailrace::jobs

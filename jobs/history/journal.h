#pragma once

#include <mutex>

#include "flows/rows.h"
#include "jobs/history/history.h"

namespace tailrace::jobs {

// The run that this process is making. The caller has claimed the job. Any thread may call.
class Journal {
 public:
  // Starts `run` if it has no number, and else resumes the one of that number.
  Journal(History history, const Run& run, const Start& start);

  [[nodiscard]] const std::string& job() const { return history_.job(); }
  [[nodiscard]] std::uint64_t number() const { return number_; }
  [[nodiscard]] Instant started() const { return started_; }
  [[nodiscard]] Run run() const;
  [[nodiscard]] std::optional<EntryRun> find(const std::string& path) const;

  // These three outlast the process. With sync(), they outlast the machine too.
  void note(const std::string& path, const EntryRun& record);
  void note(const std::string& path, const std::vector<StepCounts>& steps);
  // Makes it run again, with what is within it. Its attempts stay on record.
  void forget(const std::string& path);
  // To be called often. It records the time now and then, so that a run which is killed has a duration.
  void note_alive();
  void sync() const;
  void end(State state, const std::string& error);

  // A free name in a folder that goes with the run's results.
  [[nodiscard]] std::filesystem::path scratch_file() const { return rows_file(random_id()); }
  void save_rows(const std::string& path, const flows::Rows& rows) const;
  [[nodiscard]] flows::Rows rows(const std::string& path) const;

 private:
  void append(const Words& line);
  [[nodiscard]] std::filesystem::path rows_file(const std::string& path) const;

  History history_;
  std::uint64_t number_;
  Instant started_;
  Descriptor file_;
  mutable std::mutex mutex_;
  Run run_;
  std::size_t size_ = 0;
};

}  // namespace tailrace::jobs

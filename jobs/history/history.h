#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/system.h"
#include "jobs/history/lines.h"
#include "jobs/history/run.h"

namespace tailrace::jobs {

// The folder of one job within a state folder. docs/formats.md describes it.
class History {
 public:
  History(const std::filesystem::path& state_dir, std::string job)
      : job_(std::move(job)), folder_(state_dir / "jobs" / job_) {}

  [[nodiscard]] const std::string& job() const { return job_; }
  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }
  [[nodiscard]] std::filesystem::path run_file(std::uint64_t number) const;
  [[nodiscard]] std::filesystem::path results_folder(std::uint64_t number) const;

  [[nodiscard]] std::filesystem::path timetable_file() const { return folder_ / "timetable"; }

  // Creates it, closed to other users.
  void prepare() const;
  // Lets only this process run the job, while the result lasts. Throws if another one does. It must not call
  // runner() or read() meanwhile, as closing the file again would end the lock.
  [[nodiscard]] Descriptor claim() const;
  // The process that runs the job. It is 0 if that is in another namespace.
  [[nodiscard]] std::optional<pid_t> runner() const;
  // Asks that process to end, and returns it. Throws if there is none.
  pid_t cancel() const;  // NOLINT(modernize-use-nodiscard): the caller need not wait for it.

  // Oldest first.
  [[nodiscard]] std::vector<std::uint64_t> numbers() const;
  // 0 if there is none.
  [[nodiscard]] std::uint64_t last_number() const;
  [[nodiscard]] Run read(std::uint64_t number) const;
  // The same, with only the state, the end and the error. That is quick however long the run is.
  [[nodiscard]] Run glance(std::uint64_t number) const;
  // The last. Throws if there is none, or it has succeeded.
  [[nodiscard]] Run to_resume() const;
  // These two are for the process that has claimed the job. In the first, a run that has not ended counts as
  // interrupted. In the second, `size` gets that of its whole lines.
  [[nodiscard]] Run read_as_ended(std::uint64_t number) const;
  [[nodiscard]] Run read_as_written(std::uint64_t number, std::size_t& size) const;
  void keep_only(std::size_t runs) const;

 private:
  // Marks a run as interrupted unless it goes on.
  [[nodiscard]] Run settled(Run run, bool was_running) const;

  std::string job_;
  std::filesystem::path folder_;
};

}  // namespace tailrace::jobs

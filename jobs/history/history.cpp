#include "jobs/history/history.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "base/error.h"
#include "jobs/history/run_lines.h"

namespace tailrace::jobs {
namespace {

namespace fs = std::filesystem;

constexpr const char* kLockName = "lock";

}  // namespace

fs::path History::run_file(std::uint64_t number) const { return folder_ / fmt::format("{}.run", number); }

fs::path History::results_folder(std::uint64_t number) const {
  return folder_ / fmt::format("{}.results", number);
}

void History::prepare() const {
  make_folder(folder_);
  fs::permissions(folder_.parent_path(), fs::perms::owner_all);
}

Descriptor History::claim() const {
  prepare();
  Descriptor file = Descriptor::open(folder_ / kLockName, O_RDWR | O_CREAT);
  struct flock whole{.l_type = F_WRLCK};
  if (fcntl(file.get(), F_SETLK, &whole) == 0) return file;
  throw Error(Fault::kOperatorAction, fmt::format(R"(job "{}" is already running)", job_),
              "wait for its end, or use `tailrace job cancel`");
}

std::optional<pid_t> History::runner() const {
  if (!exists(folder_ / kLockName)) return std::nullopt;
  struct flock whole{.l_type = F_WRLCK};
  if (fcntl(Descriptor::open(folder_ / kLockName, O_RDONLY).get(), F_GETLK, &whole) != 0)
    throw os_error("look at the lock in " + folder_.string());
  return whole.l_type == F_UNLCK ? std::nullopt : std::optional(whole.l_pid);
}

pid_t History::cancel() const {
  const std::optional<pid_t> process = runner();
  if (!process) throw Error(Fault::kOperatorAction, fmt::format(R"(job "{}" is not running)", job_));
  if (*process <= 0)
    throw Error(Fault::kOperatorAction, fmt::format(R"(job "{}" runs in another container)", job_),
                "cancel it there");
  if (kill(*process, SIGINT) != 0 && errno != ESRCH) throw os_error("signal the job's process");
  return *process;
}

std::vector<std::uint64_t> History::numbers() const {
  std::vector<std::uint64_t> all;
  if (!exists(folder_)) return all;
  for (const fs::path& file : fs::directory_iterator(folder_)) {
    const std::optional<std::uint64_t> number = parse_number<std::uint64_t>(file.stem().string());
    if (number && file.extension() == ".run") all.push_back(*number);
  }
  std::ranges::sort(all);
  return all;
}

std::uint64_t History::last_number() const {
  const std::vector<std::uint64_t> all = numbers();
  return all.empty() ? 0 : all.back();
}

Run History::read_as_written(std::uint64_t number, std::size_t& size) const {
  if (!exists(run_file(number)))
    throw Error(
        Fault::kOperatorAction,
        fmt::format(R"(job "{}" has no run{})", job_, number == 0 ? " yet" : fmt::format(" {}", number)),
        "`tailrace job history` lists those that are kept");
  Run run{.number = number};
  size = read_lines(run_file(number), [&](WordReader& line) { apply_line(line, run); });
  return run;
}

// The run may start or end while it is read.
Run History::settled(Run run, bool was_running) const {
  if (run.state != State::kRunning || !(was_running || runner()) || run.number != last_number())
    interrupt(run);
  return run;
}

Run History::read(std::uint64_t number) const {
  const bool was_running = runner().has_value();
  std::size_t size = 0;
  return settled(read_as_written(number, size), was_running);
}

// A run that has ended says so in its last line.
Run History::glance(std::uint64_t number) const {
  const bool was_running = runner().has_value();
  Run run{.number = number};
  if (std::optional<Words> words = last_line(run_file(number)); words && words->front() == "state") {
    WordReader line(std::move(*words));
    static_cast<void>(line.text());
    take_run_state(line, run);
  }
  return settled(std::move(run), was_running);
}

Run History::to_resume() const {
  if (last_number() == 0)
    throw Error(Fault::kOperatorAction, fmt::format(R"(job "{}" has not run yet)", job_),
                "start it with `tailrace job run`");
  Run run = read(last_number());
  if (run.state == State::kSucceeded)
    throw Error(Fault::kOperatorAction, fmt::format(R"(the last run of job "{}" has succeeded)", job_),
                "start another with `tailrace job run`");
  return run;
}

Run History::read_as_ended(std::uint64_t number) const {
  std::size_t size = 0;
  Run run = read_as_written(number, size);
  interrupt(run);
  return run;
}

// Only the last run can be resumed, so only it needs its results.
void History::keep_only(std::size_t runs) const {
  const std::vector<std::uint64_t> all = numbers();
  for (std::size_t at = 0; at + 1 < all.size(); ++at) {
    fs::remove_all(results_folder(all[at]));
    if (at + runs < all.size()) fs::remove(run_file(all[at]));
  }
}

}  // namespace tailrace::jobs

#include "jobs/engine.h"

#include <fmt/core.h>

#include <algorithm>
#include <condition_variable>
#include <future>
#include <thread>

#include "base/log.h"
#include "jobs/attempt.h"
#include "jobs/queues.h"
#include "jobs/upstream_results.h"

namespace tailrace::jobs {
namespace {

// One thread decides. Each attempt has a thread of its own, which only reports its end.
class Engine {
 public:
  Engine(const Job& job, Journal& journal, const ParentRun& nest)
      : job_(job),
        journal_(journal),
        nest_(nest),
        queues_(job.entries, job.mode == Mode::kStages),
        upstream_(job.entries),
        failures_(job.entries.size()) {}
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine() {
    for (auto& [place, worker] : working_) worker.attempt->stop.request_stop();
  }

  Outcome run(const std::stop_token& stop) {
    recall();
    while (true) {
      check_stop(stop);
      start_ready();
      if (queues_.is_finished()) return outcome();
      for (const std::size_t place : await_ends(next_timer(), stop)) take_end(place);
      fire_timers();
    }
  }

 private:
  struct Worker {
    std::unique_ptr<Attempt> attempt;
    Clock::time_point deadline;
    std::future<EntryRun> record;  // Its end waits for the thread.
  };

  [[nodiscard]] std::string path(std::size_t place) const { return nest_.prefix + job_.entries[place].name; }
  [[nodiscard]] std::string who(std::size_t place) const {
    return fmt::format(R"(job "{}": entry "{}")", journal_.job(), path(place));
  }

  static std::int64_t retries_of(const Entry& entry) {
    return parse_number<std::int64_t>(entry.options.text("retries")).value_or(0);
  }

  static bool is_finished(const Entry& entry, const EntryRun& record) {
    if (record.state == State::kFailed)
      return entry.options.flag("may_fail") && std::cmp_greater(record.attempts, retries_of(entry));
    return record.state != State::kRunning && record.state != State::kInterrupted;
  }

  // What follows an entry that is to run again is forgotten first, or a crash could leave it looking
  // finished.
  void recall() {
    std::vector<std::string> stale;
    for (const Entry& entry : job_.entries) {
      const std::string its_path = path(kept_.size());
      std::optional<EntryRun>& record = kept_.emplace_back(journal_.find(its_path));
      if (!record) continue;
      if (record->attempts > 0 && is_finished(entry, *record) && !entry.identity.empty() &&
          record->identity != entry.identity)
        throw entry.options.error(
            "kind",
            fmt::format(
                R"(another entry has finished under the name "{}", which this one has only by its place)",
                entry.name),
            "give it a name of its own, or that one if it is the same");
      const bool is_stale = std::ranges::any_of(entry.hops, [&](const Hop& hop) { return !kept_[hop.from]; });
      if (is_stale) stale.push_back(its_path);
      if (is_stale || !is_finished(entry, *record)) record.reset();
    }
    for (const std::string& each : stale) journal_.forget(each);
  }

  // Once the job's time is up, only those start that are there to deal with a failure.
  [[nodiscard]] std::optional<State> bar(std::size_t place) const {
    const auto is_for_success = [](const Hop& hop) {
      return hop.when == When::kSuccess || hop.when == When::kOneOf;
    };
    return is_late_ && std::ranges::all_of(job_.entries[place].hops, is_for_success)
               ? upstream_.bar(place).value_or(State::kBlocked)
               : upstream_.bar(place);
  }

  void start_ready() {
    while (working_.size() < (job_.mode == Mode::kSerial ? 1 : job_.workers)) {
      const std::optional<std::size_t> place = queues_.take();
      if (!place) return;
      if (const std::optional<EntryRun>& record = kept_[*place]; record && record->attempts > 0) {
        finish(*place, *record);
      } else if (const std::optional<State> state = bar(*place)) {
        journal_.note(path(*place), EntryRun{.state = *state});
        finish(*place, {.state = *state});
      } else {
        start(*place);
      }
    }
  }

  void start(std::size_t place) {
    const Entry& entry = job_.entries[place];
    Worker& worker = working_[place];
    // NOLINTNEXTLINE(modernize-make-unique): that cannot make an aggregate under every compiler.
    worker.attempt.reset(
        new Attempt{job_, entry, journal_, nest_.prefix, upstream_.variables(place), rows_for(place)});
    worker.deadline = Clock::now() + entry.options.duration("timeout");
    worker.record = std::async(std::launch::async, [this, place, &attempt = *worker.attempt] {
      std::packaged_task<EntryRun()> task([&] { return attempt.run(); });
      task();
      const std::scoped_lock lock(mutex_);
      ended_.push_back(place);
      changed_.notify_one();
      return task.get_future().get();
    });
  }

  [[nodiscard]] std::function<flows::Rows()> rows_for(std::size_t place) const {
    const Entry& entry = job_.entries[place];
    const bool may_inherit =
        nest_.rows && !entry.rows_from && std::ranges::all_of(entry.hops, [&](const Hop& hop) {
          return hop.when == When::kOneOf || upstream_.state(hop.from) == State::kSucceeded;
        });
    return [this, &entry, may_inherit, givers = upstream_.rows_for(place)] {
      if (givers.size() == 1) return journal_.rows(path(*givers.begin()));
      if (givers.empty() && may_inherit) return nest_.rows();
      if (givers.empty())
        throw entry.options.error(
            "after", "no rows have come to this entry",
            "let it follow one that gives rows, such as a query, or a flow with an output step");
      throw entry.options.error(
          "after",
          fmt::format(R"(rows have come both from "{}" and from "{}")", job_.entries[*givers.begin()].name,
                      job_.entries[*givers.rbegin()].name),
          R"(choose with rows_from = "...")");
    };
  }

  std::vector<std::size_t> await_ends(Clock::time_point until, const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    changed_.wait_until(lock, stop, until, [&] { return !ended_.empty(); });
    check_stop(stop);
    return std::exchange(ended_, {});
  }

  void take_end(std::size_t place) {
    constexpr std::chrono::hours kLongestRest(1);
    const EntryRun record = working_.extract(place).mapped().record.get();
    const config::Options& options = job_.entries[place].options;
    if (record.state == State::kInterrupted) throw Interrupted();
    if (record.state != State::kFailed) {
      finish(place, record);
    } else if (is_late_ || ++failures_[place] > retries_of(job_.entries[place])) {
      log::error(fmt::format("{}: {}", who(place), record.error));
      finish(place, record);
    } else {
      const Duration first = options.duration("retry_after");
      const Duration rest = std::max(
          first,
          std::min<Duration>(first * (1 << std::min<std::int64_t>(failures_[place] - 1, 20)), kLongestRest));
      log::warn(fmt::format("{}: trying again in {:g} s: {}", who(place),
                            std::chrono::duration<double>(rest).count(), record.error));
      resting_.emplace(Clock::now() + rest, place);
    }
  }

  void finish(std::size_t place, const EntryRun& record) {
    upstream_.leave(place, record);
    queues_.finish(place);
  }

  [[nodiscard]] Clock::time_point next_timer() const {
    Clock::time_point next = is_late_ ? Clock::now() + kForever : deadline_;
    if (!resting_.empty()) next = std::min(next, resting_.begin()->first);
    for (const auto& [place, worker] : working_) next = std::min(next, worker.deadline);
    return next;
  }

  void fire_timers() {
    const Clock::time_point now = Clock::now();
    if (now >= deadline_ && !queues_.is_finished() && !is_late_) {
      is_late_ = true;
      for (const auto& [time, place] : std::exchange(resting_, {}))
        finish(place, journal_.find(path(place)).value_or(EntryRun()));
      for (auto& [place, worker] : working_) {
        worker.deadline = now;
        worker.attempt->is_job_overdue = true;
      }
    }
    while (!resting_.empty() && resting_.begin()->first <= now)
      queues_.put_back(resting_.extract(resting_.begin()).mapped());
    for (auto& [place, worker] : working_) {
      if (worker.deadline > now) continue;
      worker.deadline = Clock::time_point::max();
      worker.attempt->is_overdue = true;
      worker.attempt->stop.request_stop();
    }
  }

  [[nodiscard]] Outcome outcome() const {
    Outcome outcome;
    if (is_late_) outcome.failure = Error(Fault::kOperatorAction, "the job has not ended within its timeout");
    for (std::size_t place = 0; place < job_.entries.size(); ++place) {
      const Entry& entry = job_.entries[place];
      if (upstream_.state(place) == State::kSucceeded) ++outcome.count;
      if (upstream_.state(place) == State::kFailed && !entry.options.flag("may_fail") && !outcome.failure)
        outcome.failure =
            Error(Fault::kOperatorAction, fmt::format(R"(entry "{}": {})", entry.name,
                                                      journal_.find(path(place)).value_or(EntryRun()).error));
    }
    if (job_.result && upstream_.rows_of(*job_.result).size() == 1)
      outcome.rows = journal_.rows(path(*upstream_.rows_of(*job_.result).begin()));
    return outcome;
  }

  const Job& job_;
  Journal& journal_;
  const ParentRun& nest_;
  Clock::time_point deadline_ = Clock::now() + job_.timeout;
  bool is_late_ = false;
  Queues queues_;
  UpstreamResults upstream_;
  std::vector<std::optional<EntryRun>> kept_;  // From before the run was resumed.
  std::vector<std::int64_t> failures_;
  std::multimap<Clock::time_point, std::size_t> resting_;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::vector<std::size_t> ended_;
  std::map<std::size_t, Worker> working_;
};

}  // namespace

Outcome run_job(const Job& job, Journal& journal, const ParentRun& nest, const std::stop_token& stop) {
  return Engine(job, journal, nest).run(stop);
}

}  // namespace tailrace::jobs

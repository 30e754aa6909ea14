#include "sinks/bulk/key_builder.h"

#include <algorithm>
#include <tuple>

#include "base/thread_name.h"
#include "db/database.h"

namespace tailrace::sinks {
namespace {

// The next table of a first load often ends within this time.
constexpr std::chrono::seconds kKeepBuilderFor(5);
constexpr Duration kLongestBuildPause(15'000);

std::unique_ptr<db::Database> connect_builder(const config::Endpoint& endpoint, const std::stop_token& stop) {
  try {
    return db::connect(endpoint, db::Purpose::kTarget, stop);
  } catch (const Error&) {
    return nullptr;
  }
}

}  // namespace

void KeyBuilder::start(std::uint32_t table_id) {
  const std::scoped_lock lock(mutex_);
  jobs_.try_emplace(table_id, Job{.due_at = Clock::now()});
  changed_.notify_all();
  if (is_working_) return;
  is_working_ = true;
  thread_ = std::jthread([this](const std::stop_token& stop) {
    name_thread("key builder");
    try {
      work(stop);
    } catch (const Interrupted&) {  // NOLINT(bugprone-empty-catch): the next start builds the key.
    }
  });
}

KeyBuilder::Status KeyBuilder::status(std::uint32_t table_id, Duration longest) {
  std::unique_lock lock(mutex_);
  const auto found = jobs_.find(table_id);
  require(found != jobs_.end());
  const Job& job = found->second;
  const auto is_ours_to_try = [&] { return job.needs_fallback && Clock::now() >= job.due_at; };
  const int tries = job.status.tries;
  changed_.wait_for(lock, longest,
                    [&] { return job.status.is_over() || job.status.tries > tries || is_ours_to_try(); });
  if (is_ours_to_try()) attempt(found, fallback_, lock);
  Status result = job.status;
  if (result.is_over()) jobs_.erase(found);
  return result;
}

void KeyBuilder::work(const std::stop_token& stop) {
  std::unique_ptr<db::Database> database;
  std::unique_lock lock(mutex_);
  const auto has_job = [&] { return next_job() != jobs_.end(); };
  const auto has_due_job = [&] { return has_job() && next_job()->second.due_at <= Clock::now(); };
  while (changed_.wait_for(lock, stop, kKeepBuilderFor, has_job)) {
    const Clock::time_point due_at = next_job()->second.due_at;
    changed_.wait_until(lock, stop, due_at, has_due_job);
    check_stop(stop);
    const auto job = next_job();
    if (!database) {
      lock.unlock();
      database = connect_builder(endpoint_, stop);
      lock.lock();
    }
    if (database) {
      attempt(job, dynamic_cast<db::KeyDeferring&>(*database), lock);
      if (job->second.status.error) database.reset();
    } else {
      job->second.needs_fallback = true;
    }
    changed_.notify_all();
  }
  is_working_ = false;
}

// Of those that are due, a table that cannot be written to comes before any that only waits for a reader.
KeyBuilder::Jobs::iterator KeyBuilder::next_job() {
  const auto rank = [now = Clock::now()](const Job& job) {
    return std::tuple(std::max(job.due_at, now), job.status.progress == db::KeyProgress::kIndexed,
                      job.due_at);
  };
  auto next = jobs_.end();
  for (auto each = jobs_.begin(); each != jobs_.end(); ++each) {
    const Job& job = each->second;
    if (job.status.is_over() || job.needs_fallback) continue;
    if (next == jobs_.end() || rank(job) < rank(next->second)) next = each;
  }
  return next;
}

void KeyBuilder::attempt(Jobs::iterator job, db::KeyDeferring& database, std::unique_lock<std::mutex>& lock) {
  Status status = job->second.status;
  lock.unlock();
  try {
    status.progress = database.build_key(job->first, status.progress);
  } catch (const Error& error) {
    status.error = error;
  }
  lock.lock();
  const Duration pause = std::min(kLongestBuildPause, Duration(50 << std::min(status.tries, 10)));
  ++status.tries;
  job->second.status = std::move(status);
  job->second.due_at = Clock::now() + pause;
}

}  // namespace tailrace::sinks

#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>
#include <thread>

#include "config/config.h"
#include "db/roles/key_deferring.h"

namespace tailrace::sinks {

// Builds deferred keys one after another, on a thread and a connection of its own, so that the sink goes on
// meanwhile. It tries again for as long as a lock is in the way. Destroying it cancels the build.
class KeyBuilder {
 public:
  struct Status {
    db::KeyProgress progress = db::KeyProgress::kMissing;
    int tries = 0;  // Those that have ended.
    std::optional<Error> error;

    [[nodiscard]] bool has_failed() const { return error || progress == db::KeyProgress::kDuplicates; }
    [[nodiscard]] bool is_over() const { return has_failed() || progress == db::KeyProgress::kComplete; }
  };

  // If the server allows no further connection, status() builds the key through `fallback`.
  KeyBuilder(const config::Endpoint& endpoint, db::KeyDeferring& fallback)
      : endpoint_(endpoint), fallback_(fallback) {}

  void start(std::uint32_t table_id);
  // Waits up to `longest` for a try to end. A build that is over is forgotten. The fallback is outside a
  // transaction.
  [[nodiscard]] Status status(std::uint32_t table_id, Duration longest);

 private:
  struct Job {
    Status status;
    Clock::time_point due_at;
    bool needs_fallback = false;
  };
  using Jobs = std::map<std::uint32_t, Job>;

  void work(const std::stop_token& stop);
  Jobs::iterator next_job();
  // Releases the lock while the server works.
  static void attempt(Jobs::iterator job, db::KeyDeferring& database, std::unique_lock<std::mutex>& lock);

  const config::Endpoint& endpoint_;
  db::KeyDeferring& fallback_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  Jobs jobs_;
  bool is_working_ = false;
  std::jthread thread_;  // It is the last, so that it ends first.
};

}  // namespace tailrace::sinks

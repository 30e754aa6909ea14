#pragma once

#include <pthread.h>

#include <atomic>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <thread>
#include <utility>

namespace tailrace::daemon {

// Turns SIGTERM and SIGINT into a stop request, and SIGHUP too unless it asks for a reload. It must be made
// before any other thread, so that all of them inherit the blocked signals.
class Signals {
 public:
  explicit Signals(bool reloads) {
    sigemptyset(&signals_);
    for (const int number : {SIGTERM, SIGINT, SIGHUP}) sigaddset(&signals_, number);
    pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
    waiter_ = std::jthread([this, reloads] {
      int number = 0;
      while (sigwait(&signals_, &number) == 0 && number == SIGHUP && reloads) {
        const std::scoped_lock lock(mutex_);
        wants_reload_ = true;
        changed_.notify_all();
      }
      is_interrupt_ = number == SIGINT;
      stop_.request_stop();
    });
  }
  Signals(const Signals&) = delete;
  Signals& operator=(const Signals&) = delete;
  ~Signals() { pthread_kill(waiter_.native_handle(), SIGINT); }

  [[nodiscard]] std::stop_token token() const { return stop_.get_token(); }
  // Whether it was SIGINT that asked to stop.
  [[nodiscard]] bool is_interrupt() const { return is_interrupt_; }

  // Waits for a signal. Returns false if it is to stop.
  bool await_reload() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, stop_.get_token(), [&] { return std::exchange(wants_reload_, false); });
    return !stop_.stop_requested();
  }

 private:
  sigset_t signals_{};
  std::stop_source stop_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  bool wants_reload_ = false;
  std::atomic<bool> is_interrupt_ = false;
  std::jthread waiter_;
};

}  // namespace tailrace::daemon

#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <thread>

#include "capture/scan/read.h"

namespace tailrace::capture {

// The threads that run a source's reads, each on a connection of its own. They come as reads wait for them,
// as far as the source has room, and go when they are idle. While there can be none, the capture thread
// reads on its own connection. It makes every call.
class ScanWorkers {
 public:
  explicit ScanWorkers(const SourceContext& context);
  ScanWorkers(const ScanWorkers&) = delete;
  ScanWorkers& operator=(const ScanWorkers&) = delete;
  ~ScanWorkers();

  // Reads begin in this order. tend() must follow.
  void submit(std::shared_ptr<Read> read);
  // Starts the workers that are missing, and stops those that are stuck in an abandoned read.
  void tend();

  // Whether reads are waiting that no worker will take.
  [[nodiscard]] bool are_lacking() const;
  // Runs the first of them. Throws its fault if that is transient, since the connection may be lost.
  void read_here();
  // Whether two reads can run at once, for all that is known.
  [[nodiscard]] bool may_overlap() const;

  // Returns once a read has news, `descriptor` is readable or the deadline has come, and maybe earlier.
  void wait(int descriptor, Clock::time_point deadline);

 private:
  enum class State : std::uint8_t { kConnecting, kConnected, kRefused, kGone };
  struct Worker {
    State state = State::kConnecting;
    Clock::time_point started_at = Clock::now();
    std::shared_ptr<Read> read;
    std::jthread thread;
  };

  void remove_ended();
  [[nodiscard]] std::int64_t missing_workers() const;
  [[nodiscard]] std::int64_t spare_connections();
  void work(Worker& worker, const std::stop_token& stop);
  // Null once the worker is to end.
  std::shared_ptr<Read> next_read(Worker& worker, const std::stop_token& stop);
  void wake_scanner() const;

  const SourceContext& context_;
  std::int64_t usual_;  // How many read at once, apart from those in a slow read.
  std::int64_t most_;
  Clock::time_point grow_at_;
  std::string server_;  // As the capture thread's connection names it.
  Descriptor news_;

  mutable std::mutex mutex_;  // Guards the next four, and each worker's state and read.
  std::condition_variable_any submitted_;
  std::deque<std::shared_ptr<Read>> queue_;
  int waiting_ = 0;                  // Workers that wait for a read.
  Clock::time_point all_needed_at_;  // When the last of those took one.
  std::list<Worker> workers_;
};

}  // namespace tailrace::capture

#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>

#include "base/system.h"
#include "capture/wal/frame.h"

namespace tailrace::capture::wal {

// Carries frames from one thread to another, many at a time.
class FrameQueue {
 public:
  FrameQueue();

  // For the writer. What it adds is held back until a block is full, or until it adds a keepalive.
  void add(std::string_view message);
  void add_keepalive(Lsn sent_up_to);
  // Returns false if the queue still holds more than `bytes` after that time.
  [[nodiscard]] bool await_room(std::size_t bytes, Duration patience, const std::stop_token& stop);
  // Makes the descriptor readable.
  void wake_reader() const;

  // For the reader. It never waits.
  std::optional<Frame> take();
  // Becomes readable once there is more, after take() has returned nothing.
  [[nodiscard]] int descriptor() const { return ready_.get(); }

 private:
  void pass_on();

  std::string filling_;  // The writer's.
  bool has_grown_ = false;

  std::mutex mutex_;
  std::condition_variable_any taken_;
  std::deque<std::string> blocks_;
  std::size_t bytes_ = 0;
  Descriptor ready_;

  std::string reading_;  // The reader's.
  std::string_view unread_;
};

}  // namespace tailrace::capture::wal

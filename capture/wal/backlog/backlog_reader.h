#pragma once

#include <atomic>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <thread>

#include "base/error.h"
#include "capture/wal/backlog/frame_queue.h"
#include "capture/wal/objects.h"
#include "db/postgres/connection.h"

namespace tailrace::capture::wal {

// What to read of the server's log, and how.
struct SlotAccess {
  Names names;
  bool is_binary = true;
  bool may_copy_slot = false;
  // These two are called from any thread. Only what the first returns is ever acknowledged.
  std::function<Lsn()> durable;
  std::function<db::postgres::Connection()> connect;  // For replication.
};

// A range has broken off within a transaction, where no stream can begin. The next start must stream, or it
// might break off at the same place for ever.
struct NeedsStream : Error {
  explicit NeedsStream(const std::string& cause) : Error(Fault::kTransient, cause) {}
};

// Reads the log that has piled up before a start, in ranges, through the server's SQL functions.
//
// While it streams, the server makes a system call for each record that it reads and for each message that it
// sends, and they take two thirds of its time. A function returns the same messages without those. It moves
// its slot at once, so it works on a temporary copy, and our own slot is moved only to what is durable.
//
// A thread of its own reads the ranges. It ends early wherever streaming would do better, or where the server
// refuses a step. Then, or at the backlog's end, it hands over a connection from which to stream the rest.
class BacklogReader {
 public:
  struct Handover {
    db::postgres::Connection connection;
    Lsn position;  // Every transaction that ends up to here was among the frames.
  };

  // Null, with `connection` left as it is, if the backlog is small or the server is unfit.
  static std::unique_ptr<BacklogReader> start(db::postgres::Connection& connection, const SlotAccess& access);

  BacklogReader(db::postgres::Connection connection, SlotAccess access, Lsn end, std::string server);
  BacklogReader(const BacklogReader&) = delete;
  BacklogReader& operator=(const BacklogReader&) = delete;
  ~BacklogReader();

  // Never waits. The reader ends only once the position of its last frame, a keepalive, is durable.
  std::optional<Frame> receive();
  // Becomes readable when it has more frames, or has ended.
  [[nodiscard]] int descriptor() const { return frames_.descriptor(); }
  // Whether it has ended, and receive() has returned all frames.
  [[nodiscard]] bool is_drained() const { return is_drained_; }
  // For one that is drained. Throws what has gone wrong, or if the slot no longer holds the rest.
  Handover hand_over();
  // If all that it was to read is durable, waits until the slot has been told so.
  void await_acknowledgement(const std::stop_token& stop);

 private:
  struct Range {
    std::uint64_t messages = 0;
    std::uint64_t bytes = 0;
  };

  void run(const std::stop_token& stop);
  void read_ranges(const std::stop_token& stop);
  Range read_range(Lsn end, const std::stop_token& stop);
  void accept(std::string_view message, const std::stop_token& stop);
  void reconnect(const std::stop_token& stop);
  void adopt(std::unique_ptr<db::postgres::Connection> connection);
  void acknowledge();
  void settle_slot(const std::stop_token& stop);

  SlotAccess access_;
  Lsn end_;
  std::string server_;  // When it was started.
  FrameQueue frames_;

  // The thread's, until it has ended.
  std::unique_ptr<db::postgres::Connection> connection_;
  Lsn acknowledged_;
  Lsn position_;
  bool in_transaction_ = false;
  bool is_held_back_ = false;
  std::exception_ptr failure_;

  std::mutex socket_mutex_;
  Descriptor socket_;  // A copy of the connection's, through which the thread is interrupted.
  std::atomic<std::uint64_t> final_position_ = UINT64_MAX;
  std::atomic<bool> has_ended_ = false;
  bool is_drained_ = false;
  std::jthread thread_;
};

}  // namespace tailrace::capture::wal

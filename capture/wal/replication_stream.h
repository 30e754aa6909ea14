#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "capture/wal/backlog/backlog_reader.h"
#include "capture/wal/frame.h"
#include "db/postgres/connection.h"

namespace tailrace::capture::wal {

// A running replication stream. A thread of its own tells the server our position on a timer, so the
// server does not hang up while the reader is held back by a large transaction, a scan or a full queue.
//
// If there is a backlog at its start, the first frames come from a BacklogReader.
class ReplicationStream {
 public:
  ReplicationStream(db::postgres::Connection connection, SlotAccess access);

  // Never waits. Throws if the connection is lost or has been silent for too long.
  std::optional<Frame> receive();
  // The frames that receive() will return next, as far as they have arrived, up to a limit. It never waits,
  // and ends the life of the last frame's message.
  const std::deque<KeptFrame>& read_ahead();
  // Sends our position, and asks for a keepalive in return.
  void send_status();
  // Makes sure that the server hears our position, before the stream is closed.
  void acknowledge(const std::stop_token& stop);

  // Ends the stream as soon as the server closes `session`, an ordinary connection to it. A server that shuts
  // down closes those first, and then waits until we have confirmed all of its log, which a reader that is
  // held back cannot do. Nothing is lost: the slot sends again what was not confirmed.
  void hang_up_with(const db::postgres::Connection& session);

  // Becomes readable when receive() may have more. It changes at the end of a backlog.
  [[nodiscard]] int descriptor() const { return backlog_ ? backlog_->descriptor() : stream_socket_.get(); }

 private:
  void stream_from(Lsn position, db::postgres::Connection connection);
  std::optional<std::string_view> next_message();
  std::optional<Frame> next_frame();
  bool has_lost_session();
  void beat(const std::stop_token& stop);

  std::mutex mutex_;
  SlotAccess access_;
  // Exactly one of these two is set.
  std::unique_ptr<BacklogReader> backlog_;
  std::unique_ptr<db::postgres::Connection> connection_;
  // Copies, as libpq closes its own descriptors on an error.
  Descriptor stream_socket_;
  Descriptor session_socket_;
  std::optional<Clock::time_point> silent_since_;
  std::deque<KeptFrame> ahead_;
  std::size_t ahead_bytes_ = 0;
  KeptFrame taken_;  // The last one that has left `ahead_`.
  std::jthread heart_;
};

}  // namespace tailrace::capture::wal

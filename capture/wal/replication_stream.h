#pragma once

#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>

#include "capture/wal/lsn.h"
#include "capture/wal/objects.h"
#include "db/postgres/connection.h"
#include "model/calendar.h"

namespace tailrace::capture::wal {

struct Frame {
  std::string_view message;  // From pgoutput; empty for a keepalive. It lasts until the next frame.
  Lsn sent_up_to;            // For a keepalive: no transaction that ends before here is still to come.
  Instant sent_at = 0;       // By the server's clock.
};

// A frame that has been read ahead.
struct KeptFrame {
  std::string message;
  Lsn sent_up_to;
  Instant sent_at = 0;
};

// A running replication stream. A thread of its own tells the server our position on a timer, so the
// server does not hang up while the reader is held back by a large transaction, a scan or a full queue.
class ReplicationStream {
 public:
  // `durable` is called from both threads. Only what it returns is ever acknowledged.
  ReplicationStream(db::postgres::Connection connection, const Names& names, bool binary,
                    std::function<Lsn()> durable);

  // Never waits. Throws if the connection is lost or has been silent for too long.
  std::optional<Frame> receive();
  // The frames that receive() will return next, as far as they have arrived, up to a limit. It never waits,
  // and ends the life of the last frame's message.
  const std::deque<KeptFrame>& read_ahead();
  // Sends our position, and asks for a keepalive in return.
  void send_status();

  // Ends the stream as soon as the server closes `session`, an ordinary connection to it. A server that shuts
  // down closes those first, and then waits until we have confirmed all of its log, which a reader that is
  // held back cannot do. Nothing is lost: the slot sends again what was not confirmed.
  void hang_up_with(const db::postgres::Connection& session);

  [[nodiscard]] int socket() const { return socket_; }

 private:
  std::optional<std::string_view> next_message();
  std::optional<Frame> next_frame();
  bool has_lost_session();
  void beat(const std::stop_token& stop);

  std::mutex mutex_;
  db::postgres::Connection connection_;
  int socket_;
  // Copies, as libpq closes its own descriptors on an error.
  Descriptor stream_socket_;
  Descriptor session_socket_;
  std::string slot_;
  std::function<Lsn()> durable_;
  std::optional<Clock::time_point> silent_since_;
  std::deque<KeptFrame> ahead_;
  std::size_t ahead_bytes_ = 0;
  KeptFrame taken_;  // The last one that has left `ahead_`.
  std::jthread heart_;
};

}  // namespace tailrace::capture::wal

#include "capture/wal/replication_stream.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <netdb.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/bytes.h"
#include "capture/wal/value_format.h"
#include "db/postgres/database.h"

namespace tailrace::capture::wal {
namespace {

constexpr Duration kBeatEvery(500);
// Long, because a server does not answer while it skips through a huge transaction on other tables.
constexpr std::chrono::minutes kLongestSilence(5);

// The server must wait for several of our beats. While it skips, it speaks after half of its timeout, which
// must come before we give up on it.
constexpr const char* kFitTimeout =
    "SELECT set_config(name, '1min', false) FROM pg_settings WHERE name = 'wal_sender_timeout' AND "
    "setting::int "
    "NOT BETWEEN 2000 AND 120000";

// Empty unless the socket has an IP address.
std::string host_of(int socket, decltype(&getsockname) ask) {
  sockaddr_storage address{};
  socklen_t size = sizeof(address);
  auto* const plain = reinterpret_cast<sockaddr*>(&address);
  std::array<char, NI_MAXHOST> host{};
  if (ask(socket, plain, &size) == 0 && address.ss_family != AF_UNIX)
    getnameinfo(plain, size, host.data(), host.size(), nullptr, 0, NI_NUMERICHOST);
  return host.data();
}

// The server sends each message by itself, and on one machine it also pays for delivering that packet. Behind
// a small window they wait and travel together, which saves a third of its time. On a network, the window
// would limit the rate.
void narrow_window_if_local(int socket) {
  constexpr int kWindowBytes = 32 * 1024;
  const std::string ours = host_of(socket, getsockname);
  if (!ours.empty() && ours == host_of(socket, getpeername))
    setsockopt(socket, SOL_SOCKET, SO_RCVBUF, &kWindowBytes, sizeof(kWindowBytes));
}

}  // namespace

ReplicationStream::ReplicationStream(db::postgres::Connection connection, SlotAccess access)
    : access_(std::move(access)), backlog_(BacklogReader::start(connection, access_)) {
  if (!backlog_) stream_from(access_.durable(), std::move(connection));
}

void ReplicationStream::stream_from(Lsn position, db::postgres::Connection connection) {
  connection_ = std::make_unique<db::postgres::Connection>(std::move(connection));
  stream_socket_ = Descriptor(fcntl(connection_->socket(), F_DUPFD_CLOEXEC, 0));
  narrow_window_if_local(connection_->socket());
  connection_->run(kFitTimeout);
  connection_->run(fmt::format(
      R"(START_REPLICATION SLOT "{0}" LOGICAL {1} (proto_version '1', publication_names '"{3}"', binary '{2}'))",
      access_.names.slot, position.text(), access_.is_binary, access_.names.publication));
  heart_ = std::jthread([this](const std::stop_token& stop) { beat(stop); });
}

void ReplicationStream::hang_up_with(const db::postgres::Connection& session) {
  const std::scoped_lock lock(mutex_);
  session_socket_ = Descriptor(fcntl(session.socket(), F_DUPFD_CLOEXEC, 0));
}

bool ReplicationStream::has_lost_session() {
  const std::scoped_lock lock(mutex_);
  pollfd closed{.fd = session_socket_.get(), .events = POLLRDHUP, .revents = 0};
  return poll(&closed, 1, 0) > 0;
}

void ReplicationStream::beat(const std::stop_token& stop) {
  try {
    while (!has_lost_session()) {
      pause_for(kBeatEvery, stop);
      send_status();
    }
    shutdown(stream_socket_.get(), SHUT_RDWR);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): receive() meets a lost connection too.
  }
}

std::optional<std::string_view> ReplicationStream::next_message() {
  const std::scoped_lock lock(mutex_);
  try {
    return connection_->receive();
  } catch (const Error& error) {
    // The server fails for an array or a composite whose parts have no binary form.
    if (access_.is_binary && db::postgres::has_state(error, "42883")) throw NeedsText();
    if (!db::postgres::is_about_encoding(error)) throw;
    throw Error(Fault::kOperatorAction,
                fmt::format("the log has text with no form in UTF-8: {}", error.what()),
                fmt::format("mend that row; then skip the log, for a scan to make up for it: SELECT "
                            "pg_replication_slot_advance('{}', pg_current_wal_lsn())",
                            access_.names.slot));
  }
}

std::optional<Frame> ReplicationStream::receive() {
  if (ahead_.empty()) return next_frame();
  taken_ = std::move(ahead_.front());
  ahead_.pop_front();
  ahead_bytes_ -= sizeof(KeptFrame) + taken_.message.size();
  return Frame{taken_.message, taken_.sent_up_to, taken_.sent_at};
}

const std::deque<KeptFrame>& ReplicationStream::read_ahead() {
  constexpr std::size_t kMostBytesAhead = std::size_t{1} << 20U;
  while (ahead_bytes_ < kMostBytesAhead) {
    const std::optional<Frame> frame = next_frame();
    if (!frame) break;
    ahead_.push_back({std::string(frame->message), frame->sent_up_to, frame->sent_at});
    ahead_bytes_ += sizeof(KeptFrame) + frame->message.size();
  }
  return ahead_;
}

std::optional<Frame> ReplicationStream::next_frame() {
  if (backlog_) {
    const std::optional<Frame> frame = backlog_->receive();
    if (frame || !backlog_->is_drained()) return frame;
    BacklogReader::Handover rest = backlog_->hand_over();
    backlog_.reset();
    stream_from(rest.position, std::move(rest.connection));
  }
  const std::optional<std::string_view> data = next_message();
  if (!data) {
    silent_since_ = silent_since_.value_or(Clock::now());
    if (Clock::now() - *silent_since_ < kLongestSilence) return std::nullopt;
    throw Error(Fault::kTransient,
                fmt::format("the server has sent nothing for {} minutes", kLongestSilence.count()));
  }
  silent_since_.reset();
  ByteReader in(*data);
  const std::uint8_t type = in.byte();
  if (type == 'k') return Frame{.sent_up_to = {in.fixed<std::uint64_t>()}, .sent_at = in.fixed<Instant>()};
  if (type != 'w') ByteReader::fail();
  in.take(2 * sizeof(Lsn));
  const auto sent_at = in.fixed<Instant>();
  return Frame{.message = in.rest(), .sent_at = sent_at};
}

void ReplicationStream::send_status() {
  if (backlog_) return;
  const std::scoped_lock lock(mutex_);
  const Lsn durable = access_.durable();
  std::string status = "r";
  for (int field = 0; field < 3; ++field) put_fixed(status, durable.offset);  // Written, flushed, applied.
  put_fixed(status, wall_clock());
  put_byte(status, 1);
  connection_->send(status);
}

void ReplicationStream::acknowledge(const std::stop_token& stop) {
  if (backlog_) backlog_->await_acknowledgement(stop);
  send_status();
}

}  // namespace tailrace::capture::wal

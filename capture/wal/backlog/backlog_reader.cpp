#include "capture/wal/backlog/backlog_reader.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/bytes.h"
#include "base/log.h"
#include "base/thread_name.h"

namespace tailrace::capture::wal {
namespace {

using db::postgres::Connection;
using db::postgres::Result;

// These count bytes of the server's log.
constexpr std::uint64_t kLeastBacklog = std::uint64_t{16} << 20U;
constexpr std::uint64_t kFirstRange = std::uint64_t{4} << 20U;
constexpr std::uint64_t kLargestRange = std::uint64_t{256} << 20U;
constexpr std::uint64_t kMostReread = std::uint64_t{512} << 20U;
constexpr std::uint64_t kMostUnacknowledged = std::uint64_t{512} << 20U;

// Past this average, copying the messages costs the server more than its system calls would.
constexpr std::uint64_t kLargestUsualMessage = 1024;
constexpr std::size_t kQueuedFrameBytes = std::size_t{12} << 20U;
constexpr Duration kLongestHoldUp(5000);

// In earlier releases of PostgreSQL, advancing a slot lets a vacuum remove catalog rows that an open
// transaction still needs for its decoding.
bool advances_slots_safely(int version) {
  constexpr std::array kFirstSafe = {14'00'18, 15'00'13, 16'00'09, 17'00'05};
  return std::ranges::none_of(
      kFirstSafe, [&](int safe) { return version / 1'00'00 == safe / 1'00'00 && version < safe; });
}

}  // namespace

// The copy must not take the last free slot. Nor would it wait for the standbys that a failover slot waits
// for. And after a crash, the next start decodes all that was not acknowledged in one call, which must not
// fail for want of temporary files. Our own slot is idle meanwhile, for as long as capture is held back.
std::unique_ptr<BacklogReader> BacklogReader::start(Connection& connection, const SlotAccess& access) {
  if (!access.may_copy_slot || !advances_slots_safely(connection.server_version())) return nullptr;
  const Result found = connection.run(fmt::format(R"(
      SELECT pg_current_wal_flush_lsn(), pg_postmaster_start_time() FROM pg_replication_slots
      WHERE slot_name = '{}' AND '{}' - restart_lsn <= {} AND NOT pg_is_in_recovery()
        AND coalesce(current_setting('synchronized_standby_slots', true), '') = ''
        AND coalesce(current_setting('idle_replication_slot_timeout', true), '0') = '0'
        AND pg_size_bytes(current_setting('temp_file_limit')) NOT BETWEEN 0 AND pg_size_bytes('4GB')
        AND current_setting('max_replication_slots')::int >= (SELECT count(*) + 2 FROM pg_replication_slots))",
                                                  access.names.slot, access.durable().text(),
                                                  kMostReread + (2 * kMostUnacknowledged)));
  if (found.rows() == 0) return nullptr;
  const Lsn end = Lsn::parse(found.text(0, 0));
  if (end.offset < access.durable().offset + kLeastBacklog) return nullptr;
  return std::make_unique<BacklogReader>(std::move(connection), access, end, found.text(0, 1));
}

BacklogReader::BacklogReader(Connection connection, SlotAccess access, Lsn end, std::string server)
    : access_(std::move(access)), end_(end), server_(std::move(server)), position_(access_.durable()) {
  adopt(std::make_unique<Connection>(std::move(connection)));
  thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

BacklogReader::~BacklogReader() {
  thread_.request_stop();
  const std::scoped_lock lock(socket_mutex_);
  if (socket_.is_open() && !has_ended_) shutdown(socket_.get(), SHUT_RDWR);
}

std::optional<Frame> BacklogReader::receive() {
  if (std::optional<Frame> frame = frames_.take()) return frame;
  if (!has_ended_) return std::nullopt;
  std::optional<Frame> last = frames_.take();  // The thread may have added it just before its end.
  is_drained_ = !last;
  return last;
}

// Nobody holds the slot at this point, maybe since long ago. If it has been moved past us, a stream would
// begin there without a word. The next start finds the gap.
BacklogReader::Handover BacklogReader::hand_over() {
  if (failure_) std::rethrow_exception(failure_);
  const Result slot = connection_->run(fmt::format(
      "SELECT FROM pg_replication_slots WHERE slot_name = '{}' AND confirmed_flush_lsn <= '{}' AND "
      "wal_status <> 'lost'",
      access_.names.slot, position_.text()));
  if (slot.rows() == 0) {
    throw Error(Fault::kTransient,
                fmt::format("the slot {} was moved or lost while its backlog was read", access_.names.slot));
  }
  return {std::move(*connection_), position_};
}

void BacklogReader::await_acknowledgement(const std::stop_token& stop) {
  if (access_.durable().offset < final_position_ && access_.durable() < end_) return;
  while (!has_ended_) pause_for(Duration(2), stop);
}

void BacklogReader::run(const std::stop_token& stop) {
  name_thread("backlog");
  try {
    try {
      read_ranges(stop);
    } catch (const Error& error) {
      check_stop(stop);
      if (in_transaction_) throw NeedsStream(error.what());
      log::info(fmt::format("the backlog of the slot {} is streamed from {} on, because {}",
                            access_.names.slot, position_.text(), error.what()));
    }
    final_position_ = position_.offset;
    frames_.add_keepalive(position_);
    reconnect(stop);
    settle_slot(stop);
  } catch (const std::exception&) {
    failure_ = std::current_exception();
    adopt(nullptr);
  }
  has_ended_ = true;
  frames_.wake_reader();
}

// Each call decodes from the slot's restart position again, which moves only now and then, and not past an
// open transaction. So the ranges grow: the first rows come soon, and little is read twice.
void BacklogReader::read_ranges(const std::stop_token& stop) {
  acknowledge();  // The copy begins where the slot is.
  // Without the check, a server that has lost us would decode to the end of its range, and keep the copy.
  connection_->run(
      fmt::format("SET client_connection_check_interval = '100ms'; SELECT "
                  "pg_copy_logical_replication_slot('{}', '{}', true)",
                  access_.names.slot, access_.names.slot_copy()));
  for (std::uint64_t size = kFirstRange;; size = std::min(3 * size, kLargestRange)) {
    const Result copy = connection_->run(fmt::format(
        "SELECT confirmed_flush_lsn, restart_lsn FROM pg_replication_slots WHERE slot_name = '{}'",
        access_.names.slot_copy()));
    const Lsn confirmed = Lsn::parse(copy.text(0, 0));
    if (size == kFirstRange && confirmed != position_)
      throw Error(Fault::kTransient, "another process has moved the slot");
    position_ = std::max(position_, confirmed);
    const std::uint64_t reread = position_.offset - Lsn::parse(copy.text(0, 1)).offset;
    if (position_ >= end_ || reread > kMostReread) return;
    frames_.add_keepalive(position_);
    if (access_.durable().offset >= acknowledged_.offset + kMostUnacknowledged) acknowledge();

    size = std::clamp(reread, size, kLargestRange);
    const bool is_last = end_.offset - position_.offset <= size + (size / 2);
    const Range range = read_range(is_last ? end_ : Lsn{position_.offset + size}, stop);
    if (is_held_back_ || range.bytes > range.messages * kLargestUsualMessage) return;
  }
}

BacklogReader::Range BacklogReader::read_range(Lsn end, const std::stop_token& stop) {
  constexpr std::size_t kCopyHeaderBytes = 19;
  const std::string query =
      fmt::format(R"(
      COPY (SELECT data FROM pg_logical_slot_get_binary_changes(
              '{}', '{}', NULL, 'proto_version', '1', 'publication_names', '"{}"', 'binary', '{}'))
      TO STDOUT (FORMAT binary))",
                  access_.names.slot_copy(), end.text(), access_.names.publication, access_.is_binary);
  Range range;
  std::size_t skip = kCopyHeaderBytes;
  connection_->copy_out(query, [&](std::string_view row) {
    ByteReader fields(row);
    fields.take(std::exchange(skip, 0));
    if (fields.fixed<std::int16_t>() < 0) return;  // The end of the data.
    const std::string_view message = fields.take(fields.fixed<std::uint32_t>());
    ++range.messages;
    range.bytes += message.size();
    accept(message, stop);
  });
  return range;
}

// The server keeps the range's rows and a snapshot until we have read them all. So if capture is held back,
// as by a full disk, the present transaction is finished and the others are left for the stream.
void BacklogReader::accept(std::string_view message, const std::stop_token& stop) {
  if (is_held_back_ && !in_transaction_) return;
  ByteReader in(message);
  in_transaction_ = in.byte() != 'C';
  frames_.add(message);
  if (!in_transaction_) {
    in.take(1 + sizeof(Lsn));
    position_ = {in.fixed<std::uint64_t>()};
  }
  if (frames_.await_room(is_held_back_ ? 2 * kQueuedFrameBytes : kQueuedFrameBytes, kLongestHoldUp, stop))
    return;
  if (is_held_back_ && in_transaction_)
    throw Error(Fault::kTransient, "capture was held back within a large transaction, which is read again");
  is_held_back_ = true;
}

// The end of the session drops the copy. Also, pgoutput is not safe to start again in a session in which it
// has failed.
void BacklogReader::reconnect(const std::stop_token& stop) {
  adopt(nullptr);
  pause_for(Duration(10), stop);  // The old session counts against the server's limits until it is gone.
  adopt(std::make_unique<Connection>(access_.connect()));
  check_stop(stop);
  if (connection_->run("SELECT pg_postmaster_start_time()").text(0, 0) != server_)
    throw Error(Fault::kTransient, "the url has led to another server, or the server was restarted");
}

void BacklogReader::adopt(std::unique_ptr<Connection> connection) {
  const std::scoped_lock lock(socket_mutex_);
  socket_ = Descriptor(connection ? fcntl(connection->socket(), F_DUPFD_CLOEXEC, 0) : -1);
  connection_ = std::move(connection);
}

// It fails if the slot is gone, or if another process has moved it past us.
void BacklogReader::acknowledge() {
  acknowledged_ = access_.durable();
  connection_->run(fmt::format("SELECT pg_replication_slot_advance('{}', '{}')", access_.names.slot,
                               acknowledged_.text()));
}

// The stream reads from the slot's restart position too, at several times the cost. A first advance takes
// that only to the first place where decoding could restart, and a second to the last.
void BacklogReader::settle_slot(const std::stop_token& stop) {
  const bool is_far = position_ >= end_ || position_.offset > acknowledged_.offset + kLeastBacklog;
  while (is_far && access_.durable() < position_) pause_for(Duration(2), stop);
  try {
    acknowledge();
    if (!is_far) return;
    connection_->run(fmt::format(
        "SELECT pg_replication_slot_advance(slot_name, confirmed_flush_lsn) FROM pg_replication_slots "
        "WHERE slot_name = '{}' AND confirmed_flush_lsn - restart_lsn > {}",
        access_.names.slot, kLeastBacklog));
  } catch (const Error& error) {
    // If the server refuses, the stream moves the slot. hand_over() looks at what has become of it.
    if (error.fault() == Fault::kTransient) throw;
  }
}

}  // namespace tailrace::capture::wal

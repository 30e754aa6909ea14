#include "capture/wal/backlog/frame_queue.h"

#include <sys/eventfd.h>

#include <utility>

#include "base/bytes.h"
#include "base/error.h"

namespace tailrace::capture::wal {
namespace {

constexpr std::size_t kFrameBlockBytes = std::size_t{120} << 10U;

}  // namespace

FrameQueue::FrameQueue() : ready_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (!ready_.is_open()) throw os_error("create an event descriptor");
}

// In a block, each message follows its length. An empty one is a keepalive, and its position comes next.
void FrameQueue::add(std::string_view message) {
  if (filling_.size() + message.size() >= kFrameBlockBytes) pass_on();
  if (filling_.empty()) filling_.reserve(kFrameBlockBytes + (2 * sizeof(Lsn)));
  put_string(filling_, message);
}

void FrameQueue::add_keepalive(Lsn sent_up_to) {
  put_string(filling_, {});
  put_fixed(filling_, sent_up_to.offset);
  pass_on();
}

void FrameQueue::pass_on() {
  if (filling_.empty()) return;
  const std::scoped_lock lock(mutex_);
  bytes_ += filling_.size();
  blocks_.push_back(std::exchange(filling_, {}));
  has_grown_ = true;
  if (blocks_.size() == 1) wake_reader();
}

bool FrameQueue::await_room(std::size_t bytes, Duration patience, const std::stop_token& stop) {
  if (!has_grown_) return true;
  has_grown_ = false;
  std::unique_lock lock(mutex_);
  const bool has_room = taken_.wait_for(lock, stop, patience, [&] { return bytes_ <= bytes; });
  check_stop(stop);
  return has_room;
}

void FrameQueue::wake_reader() const { eventfd_write(ready_.get(), 1); }

std::optional<Frame> FrameQueue::take() {
  if (unread_.empty()) {
    const std::scoped_lock lock(mutex_);
    if (blocks_.empty()) {
      eventfd_t ignored = 0;
      eventfd_read(ready_.get(), &ignored);
      return std::nullopt;
    }
    reading_ = std::move(blocks_.front());
    blocks_.pop_front();
    unread_ = reading_;
    bytes_ -= reading_.size();
    taken_.notify_all();
  }
  ByteReader in(unread_);
  Frame frame{.message = in.string()};
  if (frame.message.empty()) frame.sent_up_to = {in.fixed<std::uint64_t>()};
  unread_ = in.rest();
  return frame;
}

}  // namespace tailrace::capture::wal

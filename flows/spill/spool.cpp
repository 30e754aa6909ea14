#include "flows/spill/spool.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/error.h"
#include "base/text.h"

namespace tailrace::flows {

void Spool::add(std::string_view record) {
  put_string(tail_, record);
  if (tail_.size() < 4 * kBlockBytes) return;
  if (!file_.is_open()) {
    const std::filesystem::path path = folder_ / ("tailrace-scratch-" + random_id());
    file_ = Descriptor(open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (!file_.is_open()) throw os_error("make a scratch file in " + folder_.string());
    std::filesystem::remove(path);
  }
  file_.write(tail_, "a scratch file in " + folder_.string());
  written_ += tail_.size();
  tail_.clear();
}

void Spool::clear() {
  file_ = Descriptor();
  written_ = 0;
  tail_.clear();
}

// Or as many as are left.
void Spool::Cursor::have(std::size_t bytes) {
  while (block_.size() - at_ < bytes && next_ < end_) {
    block_.erase(0, std::exchange(at_, 0));
    const std::size_t kept = block_.size();
    std::uint64_t wanted = std::min<std::uint64_t>(end_ - next_, std::max(bytes, kBlockBytes) - kept);
    if (next_ >= spool_->written_) {
      block_.append(spool_->tail_, next_ - spool_->written_, wanted);
    } else {
      wanted = std::min(wanted, spool_->written_ - next_);
      block_.resize(kept + wanted);
      if (std::cmp_not_equal(pread(spool_->file_.get(), &block_[kept], wanted, static_cast<off_t>(next_)),
                             wanted))
        throw os_error("read a scratch file in " + spool_->folder_.string());
    }
    next_ += wanted;
  }
}

bool Spool::Cursor::next(std::string_view& record) {
  constexpr std::size_t kLongestVarint = 10;
  have(kLongestVarint);
  if (at_ == block_.size()) return false;
  ByteReader head(std::string_view(block_).substr(at_));
  const std::size_t size = head.varint();
  at_ = block_.size() - head.rest().size();
  have(size);
  record = std::string_view(block_).substr(std::exchange(at_, at_ + size), size);
  return true;
}

}  // namespace tailrace::flows

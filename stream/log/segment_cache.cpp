#include "stream/log/segment_cache.h"

#include <algorithm>
#include <atomic>
#include <utility>

namespace tailrace::stream {
namespace {

std::atomic<std::size_t>& cached_by_process() {
  static std::atomic<std::size_t> bytes = 0;
  return bytes;
}

std::size_t memory_of(const Segment& segment) {
  constexpr std::size_t kOverheadBytes = 128;
  return segment.bytes() + kOverheadBytes;
}

}  // namespace

void SegmentCache::add(std::vector<Segment> segments) {
  const std::scoped_lock lock(mutex_);
  for (Segment& segment : segments) {
    while (!segments_.empty() && segments_.back().last_seq() + 1 != segment.first_seq()) drop_oldest();
    cached_by_process() += memory_of(segment);
    segments_.push_back(std::move(segment));
  }
  while (!segments_.empty() && cached_by_process() > kMostBytes) drop_oldest();
}

void SegmentCache::drop_through(Seq seq) {
  const std::scoped_lock lock(mutex_);
  while (!segments_.empty() && segments_.front().last_seq() <= seq) drop_oldest();
}

void SegmentCache::drop_oldest() {
  cached_by_process() -= memory_of(segments_.front());
  segments_.pop_front();
}

std::deque<Segment> SegmentCache::read(Seq after, Seq until, std::size_t max_bytes) const {
  std::deque<Segment> found;
  const std::scoped_lock lock(mutex_);
  if (segments_.empty() || segments_.front().first_seq() > after + 1) return found;
  auto next = std::ranges::upper_bound(segments_, after, {}, &Segment::last_seq);
  for (std::size_t bytes = 0; next != segments_.end() && next->last_seq() <= until && bytes < max_bytes;
       ++next)
    bytes += found.emplace_back(*next).bytes();
  return found;
}

}  // namespace tailrace::stream

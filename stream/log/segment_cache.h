#pragma once

#include <deque>
#include <mutex>
#include <vector>

#include "stream/log/segment.h"

namespace tailrace::stream {

// The last segments of a log as they were stored, so that a sink which keeps up need not read them back. The
// caches of a process share one limit. Any thread may call.
class SegmentCache {
 public:
  static constexpr std::size_t kMostBytes = std::size_t{24} << 20U;

  SegmentCache() = default;
  SegmentCache(const SegmentCache&) = delete;
  SegmentCache& operator=(const SegmentCache&) = delete;
  ~SegmentCache() { drop_through(UINT64_MAX); }

  // They are the log's newest.
  void add(std::vector<Segment> segments);
  void drop_through(Seq seq);

  // As Log::read(), but empty unless it has the first of them. The segments share their bytes with the cache.
  [[nodiscard]] std::deque<Segment> read(Seq after, Seq until, std::size_t max_bytes) const;

 private:
  void drop_oldest();

  mutable std::mutex mutex_;
  std::deque<Segment> segments_;  // Without a gap.
};

}  // namespace tailrace::stream

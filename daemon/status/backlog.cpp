#include "daemon/status/backlog.h"

#include <algorithm>

#include "daemon/retry.h"

namespace tailrace::daemon {

Backlog::Counts Backlog::count(const stream::Stream& stream, const std::string& sink, const Cursors& cursors,
                               Seq loaded, bool is_bounded) {
  if (cursors.empty()) return {};
  const std::scoped_lock lock(mutex_);
  Progress& progress = sinks_[sink];
  if (progress.cursors != cursors || loaded < progress.counted_to) {
    const Seq first = std::ranges::min_element(cursors, {}, &Cursors::value_type::second)->second;
    progress = {.cursors = cursors, .counted_to = first};
  }
  // The log may be trimmed meanwhile. The next call then goes on from what is retained.
  static_cast<void>(failure_of([&] { read_on(stream, loaded, is_bounded, progress); }));
  return progress.counts;
}

void Backlog::read_on(const stream::Stream& stream, Seq loaded, bool is_bounded, Progress& progress) {
  constexpr std::size_t kChunkBytes = std::size_t{1} << 20U;
  constexpr int kMostChunks = 64;
  progress.counted_to = std::max(progress.counted_to, stream.log().head().trimmed);
  for (int chunk = 0; progress.counted_to < loaded && (!is_bounded || chunk < kMostChunks); ++chunk) {
    for (const stream::Segment& segment : stream.log().read(progress.counted_to, loaded, kChunkBytes)) {
      stream::Segment::Reader reader(segment);
      while (const Event* event = reader.next()) {
        if (event->seq <= progress.counted_to || event->seq > loaded) continue;
        const auto cursor = progress.cursors.find(stream.catalog().schema(event->schema).table_id);
        if (cursor != progress.cursors.end() && event->seq > cursor->second) ++progress.counts[cursor->first];
      }
      progress.counted_to = std::min(segment.last_seq(), loaded);
    }
  }
}

}  // namespace tailrace::daemon

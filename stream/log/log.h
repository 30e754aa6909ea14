#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <stop_token>

#include "base/system.h"
#include "stream/catalog/hidden_columns.h"
#include "stream/log/segment_cache.h"
#include "stream/rocksdb/store.h"

namespace tailrace::stream {

struct Head {
  Seq trimmed = 0;          // Events up to here are gone.
  Seq whole = 0;            // The end of the last whole transaction. Readers stop here.
  Seq last = 0;             // Past `whole` while a spooled transaction is being labelled.
  std::uint64_t bytes = 0;  // Of the retained segments, before compression.
  Instant trimmed_at = 0;   // When the event `trimmed` was stored.

  static void fields(auto& self, auto& field) {
    field(1, self.trimmed);
    field(2, self.whole);
    field(3, self.last);
    field(4, self.bytes);
    field(5, self.trimmed_at);
  }
};

struct Retention {
  Duration retain = kForever;
  std::uint64_t max_bytes = UINT64_MAX;
};

// The stored events of one source. Any thread may read; one thread checkpoints and trims.
class Log {
 public:
  // `before_drop` is told up to where events are about to be dropped. With `hidden`, events are read as the
  // Redactor leaves them.
  explicit Log(Store& store, std::function<void(Seq)> before_drop = nullptr,
               const HiddenColumns* hidden = nullptr);

  [[nodiscard]] Head head() const;

  // The segments that hold the events after `after` and up to `until`, a `whole` that the head once had.
  // It stops early once it has `max_bytes`. Throws if the first of them is no longer retained.
  [[nodiscard]] std::deque<Segment> read(Seq after, Seq until, std::size_t max_bytes) const;

  // Visits those events one by one.
  void each(Seq after, Seq until, const std::function<void(const Event&)>& visit) const;

  // Returns once there is a whole transaction past `seq`, or after `timeout`.
  void wait_past(Seq seq, Duration timeout, const std::stop_token& stop) const;

  // Drops the oldest events while they are too old or the log is too large, but none past `loaded`.
  void trim(const Retention& retention, Seq loaded, Instant now);

  // Drops every event, and numbers the next one `seq` + 1.
  void skip_to(Seq seq, Instant now);

  // Stores each retained segment as `edit` leaves it, and erases the others. For the thread that checkpoints.
  void rewrite(const std::function<Segment(Segment)>& edit);

 private:
  friend class Checkpoint;
  static std::string segment_key(Seq last_seq);
  static void stage(Store::Batch& batch, const Head& head);
  [[nodiscard]] std::deque<Segment> read_stored(Seq after, Seq until, std::size_t max_bytes) const;
  // Takes the segments of a checkpoint that was stored.
  void append(std::vector<Segment> segments, const Head& head);
  void publish(const Head& head);
  void cut(const Head& next);

  Store& store_;
  std::function<void(Seq)> before_drop_;
  const HiddenColumns* hidden_;
  mutable std::mutex mutex_;
  mutable std::condition_variable_any grown_;
  Head head_;
  SegmentCache cache_;
  bool is_compressed_ = true;
  Clock::time_point backlog_until_;
};

}  // namespace tailrace::stream

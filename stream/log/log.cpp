#include "stream/log/log.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/heartbeat.h"
#include "base/tagged.h"
#include "stream/catalog/redactor.h"

namespace tailrace::stream {
namespace {

constexpr std::string_view kHeadKey = "head";

}  // namespace

Log::Log(Store& store, std::function<void(Seq)> before_drop, const HiddenColumns* hidden)
    : store_(store), before_drop_(std::move(before_drop)), hidden_(hidden) {
  head_ = decode_record<Head>(store.get(Family::kMeta, kHeadKey).value_or(""));
}

Head Log::head() const {
  const std::scoped_lock lock(mutex_);
  return head_;
}

std::deque<Segment> Log::read(Seq after, Seq until, std::size_t max_bytes) const {
  if (after >= until) return {};
  std::deque<Segment> segments = cache_.read(after, until, max_bytes);
  if (segments.empty()) segments = read_stored(after, until, max_bytes);
  if (hidden_ == nullptr || hidden_->is_empty()) return segments;
  Redactor redactor(*hidden_);
  for (Segment& segment : segments) segment = redactor.segment(std::move(segment));
  return segments;
}

std::deque<Segment> Log::read_stored(Seq after, Seq until, std::size_t max_bytes) const {
  std::deque<Segment> segments;
  Store::Cursor cursor(store_, Family::kLog, segment_key(after + 1), segment_key(until + 1));
  // Checked after the cursor has fixed its view, so that a trim in between cannot leave a hole.
  if (const Seq trimmed = head().trimmed; after < trimmed) {
    throw Error(Fault::kOperatorAction,
                fmt::format("event {} is no longer retained; the log starts after {}", after + 1, trimmed),
                "start from there; to keep more in future, raise retain or max_size");
  }
  for (std::size_t bytes = 0; after < until && bytes < max_bytes; cursor.next()) {
    if (!cursor.valid()) ByteReader::fail();
    const Segment& segment = segments.emplace_back(std::string(cursor.value()));
    if (segment.first_seq() > after + 1) ByteReader::fail();
    after = segment.last_seq();
    bytes += segment.bytes();
  }
  return segments;
}

void Log::each(Seq after, Seq until, const std::function<void(const Event&)>& visit) const {
  constexpr std::size_t kReadBytes = std::size_t{1} << 20U;
  while (after < until) {
    for (const Segment& segment : read(after, until, kReadBytes)) {
      Segment::Reader reader(segment);
      while (const Event* event = reader.next()) {
        if (event->seq > after) visit(*event);
      }
      after = segment.last_seq();
    }
  }
}

void Log::wait_past(Seq seq, Duration timeout, const std::stop_token& stop) const {
  const Heartbeat::Rest rest;
  std::unique_lock lock(mutex_);
  grown_.wait_for(lock, stop, timeout, [&] { return head_.whole > seq; });
  check_stop(stop);
}

void Log::trim(const Retention& retention, Seq loaded, Instant now) {
  Head next = head();
  const Seq before = next.trimmed;
  const Instant too_old = now - std::chrono::microseconds(retention.retain).count();
  cache_.drop_through(loaded);
  if (loaded <= before) return;
  for (Store::Cursor cursor(store_, Family::kLog, segment_key(before + 1), segment_key(loaded + 1));
       cursor.valid(); cursor.next()) {
    const Segment segment{std::string(cursor.value())};
    if (segment.stored_at() > too_old && next.bytes < retention.max_bytes) break;
    next.trimmed = segment.last_seq();
    next.trimmed_at = segment.stored_at();
    next.bytes -= segment.bytes();
  }
  if (next.trimmed != before) cut(next);
}

void Log::skip_to(Seq seq, Instant now) {
  require(seq >= head().last);
  cut({.trimmed = seq, .whole = seq, .last = seq, .trimmed_at = now});
}

void Log::cut(const Head& next) {
  before_drop_(next.trimmed);
  cache_.drop_through(next.trimmed);
  // No tombstones: a file with one at the log's start and events at its end would overlap all the others,
  // and each compaction would rewrite the whole log.
  Store::Batch batch(store_);
  stage(batch, next);
  store_.write(batch);
  publish(next);
  store_.drop_files_below(Family::kLog, segment_key(next.trimmed + 1));
}

std::string Log::segment_key(Seq last_seq) {
  std::string key;
  put_fixed(key, last_seq);
  return key;
}

void Log::stage(Store::Batch& batch, const Head& head) {
  batch.put(Family::kMeta, kHeadKey, encode_record(head));
}

// Under a backlog, compression would take the processor from the stages that are behind.
void Log::append(std::vector<Segment> segments, const Head& head) {
  constexpr std::uint64_t kBacklogBytes = std::uint64_t{2} << 20U;
  constexpr std::chrono::seconds kBacklogLasts(10);
  if (head.bytes >= this->head().bytes + kBacklogBytes) backlog_until_ = Clock::now() + kBacklogLasts;
  cache_.add(std::move(segments));
  publish(head);
  const bool compresses = Clock::now() >= backlog_until_;
  if (compresses == is_compressed_) return;
  store_.set_compressed(Family::kLog, compresses);
  is_compressed_ = compresses;
}

void Log::publish(const Head& head) {
  const std::scoped_lock lock(mutex_);
  head_ = head;
  grown_.notify_all();
}

}  // namespace tailrace::stream

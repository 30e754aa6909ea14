// Chunks are reported in key order, so one key is all the progress that a scan stores.
//
// A chunk begins after the last key of the one before. To read several at once, a read first asks the index
// for the key that it will end at, and the next one begins there. If rows come or go meanwhile so that it
// ends elsewhere, the later chunks are discarded.

#include <algorithm>
#include <atomic>
#include <string>

#include "capture/scan/table_scan.h"
#include "capture/scan/verify_key.h"

namespace tailrace::capture {
namespace {

constexpr std::size_t kChunkBytes = std::size_t{6} << 20U;
// Most tables are small, and many of them should be read at once.
constexpr std::size_t kFirstChunkBytes = std::size_t{2} << 20U;
constexpr std::size_t kFirstPageRows = 1000;

struct ChunkRequest {
  std::string after;
  std::size_t rows = kFirstPageRows;  // For the first page. Further ones follow while the chunk is small.
  std::size_t bytes = kFirstChunkBytes;
  bool verifies_key = false;
  bool announces_end = false;
};

class ChunkRead final : public Read {
 public:
  ChunkRead(const Table& table, ReadTerms terms, RateLimiter& rate_limiter, ChunkRequest request)
      : Read(table, std::move(terms), rate_limiter), request_(std::move(request)) {}

  [[nodiscard]] std::size_t bytes() const override {
    return is_done() ? batch_.bytes().size() : request_.bytes;
  }
  [[nodiscard]] const ChunkRequest& request() const { return request_; }

  // The key after which the next chunk begins. Null if there is none, or while it is unknown.
  [[nodiscard]] const std::string* end() const {
    if (is_done()) return has_failed() || found_lock() || is_last_ ? nullptr : &last_key_;
    return has_announced_end_ ? &announced_end_ : nullptr;
  }

  // These are for a read that is done.
  [[nodiscard]] std::size_t rows() const { return rows_; }
  [[nodiscard]] const std::string& last_key() const { return last_key_; }
  [[nodiscard]] bool is_last() const { return is_last_; }
  // How many rows like these fill that many bytes.
  [[nodiscard]] std::size_t rows_in(std::size_t bytes) const {
    return std::clamp<std::size_t>(bytes * rows_ / (batch_.bytes().size() + 1), 1, kMostChunkRows);
  }
  [[nodiscard]] ReportBatch take_batch() { return std::move(batch_); }

 private:
  std::size_t read_rows(const ReadSite& site) override {
    if (request_.verifies_key) verify_key(site.database, table());
    if (request_.announces_end) announce_end(site);
    const std::unique_ptr<db::TableReader> reader = site.database.reader(table().plan.info, *table().schema);
    batch_.reserve(request_.bytes + (request_.bytes / 8));
    batch_.origin({.time = wall_clock(), .scan = true});
    if (has_announced_end_) {
      constexpr std::size_t kRowsPerInsert = 64;  // It leaves room for rows that have come since.
      read_page(*reader, request_.rows + (request_.rows / kRowsPerInsert));
      return rows_;
    }
    for (std::size_t limit = request_.rows; read_page(*reader, std::min(limit, burst() - rows_));) {
      if (rows_ == burst() || batch_.bytes().size() >= request_.bytes / 2) break;
      limit = rows_in(request_.bytes - batch_.bytes().size());
    }
    return rows_;
  }

  void announce_end(const ReadSite& site) {
    const db::TableInfo& info = table().plan.info;
    site.database.reader(info, info.schema_of(table().schema->key_names()))
        ->read_page({.after = request_.after, .limit = 1, .skip = request_.rows - 1},
                    [&](std::string_view key) {
                      announced_end_ = key;
                      return true;
                    });
    has_announced_end_ = !announced_end_.empty();
    site.wake_scanner();
  }

  // Returns whether the page was full, and all of it taken.
  bool read_page(db::TableReader& reader, std::size_t limit) {
    const Table& as_read = table();
    const std::string after = rows_ == 0 ? request_.after : last_key_;
    const std::size_t rows_before = rows_;
    std::string key;
    bool goes_on = true;
    reader.read_page({.after = after, .limit = limit}, [&](std::string_view row) {
      as_read.key_of(row, key);
      if (key == last_key_) throw as_read.repeated_key(as_read.schema->describe_key(key));
      batch_.row(as_read.schema->id, key, row);
      ++rows_;
      last_key_.swap(key);
      return goes_on = batch_.bytes().size() < 2 * request_.bytes && last_key_ != announced_end_;
    });
    is_last_ = goes_on && rows_ - rows_before < limit;
    return goes_on && !is_last_;
  }

  ChunkRequest request_;
  std::string announced_end_;
  std::atomic<bool> has_announced_end_ = false;
  ReportBatch batch_;
  std::size_t rows_ = 0;
  std::string last_key_;
  bool is_last_ = false;
};

class ChunkedScan final : public TableScan {
 public:
  using TableScan::TableScan;

  [[nodiscard]] bool wants_read() const override {
    constexpr std::size_t kMostReadsAhead = 4;
    return last_chunk() == nullptr || (last_chunk()->end() != nullptr && read_count() < kMostReadsAhead);
  }

 private:
  [[nodiscard]] const ChunkRead* last_chunk() const { return dynamic_cast<const ChunkRead*>(last_read()); }

  std::shared_ptr<Read> make_read(ReadTerms terms) override {
    const ChunkRead* const last = last_chunk();
    // A read may have failed since it announced its end. This one is then discarded with it.
    const std::string* const end = last == nullptr ? nullptr : last->end();
    if (end != nullptr && last->is_done()) size_by(*last);
    ChunkRequest request = next_;
    request.after = end == nullptr ? table().progress.after : *end;
    request.verifies_key = last == nullptr && !table().scan.has_verified_key;
    request.announces_end = is_reading_slowest_ && can_split();
    return std::make_shared<ChunkRead>(table(), std::move(terms), context().rate_limiter, std::move(request));
  }

  void size_by(const ChunkRead& chunk) { next_ = {.rows = chunk.rows_in(kChunkBytes), .bytes = kChunkBytes}; }

  // Without an index, finding a chunk's end would cost as much as reading it.
  [[nodiscard]] bool can_split() const {
    const db::TableInfo& info = table().plan.info;
    return context().workers.may_overlap() && context().rate_limiter.burst() > kMostChunkRows &&
           info.heir_ids.empty() && info.is_unique(table().schema->key_names(), false);
  }

  ScanStep report_read(Read& read, ChangedKeys& changes) override {
    auto& chunk = dynamic_cast<ChunkRead&>(read);
    if (chunk.request().after != table().progress.after) return ScanStep::kDiscarded;
    recover();
    table().scan.has_verified_key = true;
    drop_first_read();
    if (chunk.rows() > 0) report_rows(chunk, changes);
    return chunk.is_last() ? ScanStep::kEndsGuarded : ScanStep::kGoesOn;
  }

  void report_rows(ChunkRead& chunk, ChangedKeys& changes) {
    size_by(chunk);
    const bool is_large = chunk.bytes() >= kChunkBytes / 4;
    if (is_large && !chunk.is_last()) builder().flush();  // It is then moved, and not copied.
    strategy().before_chunk(table());
    table().progress.after = chunk.last_key();
    table().scan.rows += chunk.rows();
    changes.report_others(chunk.take_batch(), builder().batch());
    table().progress.save(builder(), table().schema->table_id);
    if (chunk.is_last() && builder().batch().weight() < BatchBuilder::kSendWeight) return;
    // Reading ahead costs the source more, and gains nothing while the later stages make us wait.
    const Clock::time_point began = Clock::now();
    builder().flush();
    is_reading_slowest_ = is_large && 4 * (Clock::now() - began) < chunk.took();
  }

  [[nodiscard]] Clock::duration rest_after_failure(const Read& /*read*/) const override { return {}; }

  ChunkRequest next_;
  bool is_reading_slowest_ = false;
};

}  // namespace

std::shared_ptr<TableScan> chunked_scan(ScanContext& context, Strategy& strategy, Table& table) {
  return std::make_shared<ChunkedScan>(context, strategy, table);
}

}  // namespace tailrace::capture

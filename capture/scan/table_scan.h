#pragma once

#include <cstdint>
#include <deque>
#include <memory>

#include "capture/scan/read.h"
#include "capture/scan/workers.h"

namespace tailrace::capture {

// What the scans of one source share.
struct ScanContext {
  const Context& capture;
  RateLimiter& rate_limiter;
  const ScanWorkers& workers;
  std::weak_ptr<void> counting;  // Set while the rows of a large table without a key are being counted.
};

enum class ScanStep : std::uint8_t {
  kWaits,
  kGoesOn,
  kDiscarded,  // The reads count for nothing, and the scan goes on from its stored progress.
  // All rows are reported. Those that are missing are deleted, within max_deletes or regardless of it.
  kEndsGuarded,
  kEndsTrusted,
  kReplaced,  // The scan has ended, and deletes nothing further.
};

// The reads of a table's scan that are under way, and how their rows are reported. Its table owns it, and
// abandons those reads by dropping it. Only the capture thread uses it.
class TableScan {
 public:
  TableScan(ScanContext& context, Strategy& strategy, Table& table)
      : context_(context), strategy_(strategy), table_(table) {}
  TableScan(const TableScan&) = delete;
  TableScan& operator=(const TableScan&) = delete;
  virtual ~TableScan();

  [[nodiscard]] virtual bool wants_read() const { return reads_.empty(); }
  // Comes right after the strategy has given the terms.
  [[nodiscard]] std::shared_ptr<Read> begin_read(ReadTerms terms);
  // What its reads count for against the memory of all scans. A slow one must not keep others from beginning.
  [[nodiscard]] std::size_t bytes() const;
  // Whether other scans keep their memory until this one has ended. It must then be able to read without it.
  [[nodiscard]] virtual bool is_awaited() const { return false; }
  virtual void count_progress() {}

  // Returns whether more reads can be reported than before. Strategy::pass_reads() must then come first.
  bool collect();
  // Reports the first read, or a part of it. It may leave whole reports in the batch builder.
  ScanStep report();

 protected:
  virtual std::shared_ptr<Read> make_read(ReadTerms terms) = 0;
  // For a first read that has succeeded. It is offered again until drop_first_read() is called.
  virtual ScanStep report_read(Read& read, ChangedKeys& changes) = 0;
  // How long the table rests after a failure, at least.
  [[nodiscard]] virtual Clock::duration rest_after_failure(const Read& read) const;

  [[nodiscard]] std::size_t read_count() const { return reads_.size(); }
  void drop_first_read() { reads_.pop_front(); }
  [[nodiscard]] const Read* last_read() const { return reads_.empty() ? nullptr : reads_.back().read.get(); }
  ScanStep fail(const Read& read, const Error& error);
  // Says that a read has succeeded in full.
  void recover();

  [[nodiscard]] ScanContext& context() const { return context_; }
  [[nodiscard]] BatchBuilder& builder() const { return context_.capture.builder; }
  [[nodiscard]] Strategy& strategy() const { return strategy_; }
  [[nodiscard]] Table& table() const { return table_; }

 private:
  struct Pending {
    std::shared_ptr<Read> read;
    std::shared_ptr<ChangedKeys> changes;
    bool is_collected = false;
  };

  void note_lock();
  ScanStep read_again(const Read& read, const Error& error);
  ScanStep rest(const Read& read);

  ScanContext& context_;
  Strategy& strategy_;
  Table& table_;
  std::deque<Pending> reads_;
};

// Reads the table in chunks in the source's key order, and stores each with its last key. So it holds no
// snapshot for long, and goes on after a restart.
[[nodiscard]] std::shared_ptr<TableScan> chunked_scan(ScanContext& context, Strategy& strategy, Table& table);
// Reports a reset and then every row of one snapshot, as one transaction.
[[nodiscard]] std::shared_ptr<TableScan> reload_scan(ScanContext& context, Strategy& strategy, Table& table);

// Stores, with what the batch builder has, that the table's scan is over.
void finish_scan(BatchBuilder& builder, Table& table);

}  // namespace tailrace::capture

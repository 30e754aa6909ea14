#pragma once

#include <atomic>
#include <exception>
#include <functional>
#include <optional>
#include <stop_token>

#include "capture/scan/rate_limiter.h"
#include "capture/strategy.h"

namespace tailrace::capture {

// Where a read runs.
struct ReadSite {
  db::Database& database;
  std::stop_token stop;
  std::function<void()> wake_scanner;
};

// One read of a table for a scan. The capture thread makes it, a worker runs it, and the capture thread takes
// its results once it is done.
//
// It has its own copy of all that it uses, and never waits for the capture thread. That thread may be waiting
// for a migration, which in turn waits for this read's lock.
class Read {
 public:
  // It spends one burst of the rate limit at once.
  Read(const Table& table, ReadTerms terms, RateLimiter& rate_limiter);
  Read(const Read&) = delete;
  Read& operator=(const Read&) = delete;
  virtual ~Read() = default;

  // Keeps an Error as its result, and throws anything else on.
  void run(const ReadSite& site);

  // Any thread may call these.
  [[nodiscard]] bool is_done() const { return is_done_; }
  // Whether it has run for so long that others should not wait for it.
  [[nodiscard]] bool is_slow() const;
  void abandon() { is_abandoned_ = true; }
  [[nodiscard]] bool is_abandoned() const { return is_abandoned_; }
  // The memory that its rows take, or may come to take.
  [[nodiscard]] virtual std::size_t bytes() const = 0;
  // The table's plan and version, as of the start.
  [[nodiscard]] const Table& table() const { return table_; }

  // These are for a read that is done.
  [[nodiscard]] bool found_lock() const { return found_lock_; }
  [[nodiscard]] bool has_failed() const { return failure_ != nullptr; }
  void throw_if_failed() const;
  [[nodiscard]] Clock::duration took() const { return took_; }

 protected:
  // Returns how many rows it has read of the last burst that was spent.
  virtual std::size_t read_rows(const ReadSite& site) = 0;

  [[nodiscard]] const ReadTerms& terms() const { return terms_; }
  [[nodiscard]] std::size_t burst() const { return burst_; }
  void await_next_burst(const std::stop_token& stop);

 private:
  Table table_;
  ReadTerms terms_;
  RateLimiter& rate_limiter_;
  std::size_t burst_;

  std::atomic<Clock::time_point> began_at_ = Clock::time_point::max();
  std::atomic<bool> is_done_ = false;
  std::atomic<bool> is_abandoned_ = false;
  bool found_lock_ = false;
  std::exception_ptr failure_;
  Clock::duration took_{};
};

// Reads all rows of a table from one snapshot, into a scratch file.
class WholeRead final : public Read {
 public:
  WholeRead(const Table& table, ReadTerms terms, RateLimiter& rate_limiter, std::filesystem::path folder)
      : Read(table, std::move(terms), rate_limiter), rows_(std::move(folder)) {}

  [[nodiscard]] std::size_t bytes() const override { return ScratchFile::kBlockBytes; }
  // So far. Any thread may call.
  [[nodiscard]] std::uint64_t row_count() const { return row_count_; }

  // These are for a read that is done. Each record is a row, as a string.
  [[nodiscard]] ScratchFile& rows() { return rows_; }
  [[nodiscard]] const LogTie& tie() const { return tie_; }

 private:
  std::size_t read_rows(const ReadSite& site) override;

  ScratchFile rows_;
  std::atomic<std::uint64_t> row_count_ = 0;
  LogTie tie_;
};

// No chunk has more, and no read asks the rate limit for more at once.
constexpr std::size_t kMostChunkRows = 50'000;

}  // namespace tailrace::capture

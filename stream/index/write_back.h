#pragma once

#include <filesystem>
#include <mutex>

#include "stream/catalog/catalog.h"
#include "stream/index/recent_entries.h"
#include "stream/log/log.h"

namespace tailrace::stream {

struct WriteBackLimits {
  // Fewer entries are stored at once, unless others are waiting.
  std::size_t fewest_to_hold = 5000;
  // Fewer do not pay for files of their own.
  std::size_t fewest_for_files = 20'000;
  // Shared by the streams of the process.
  std::size_t bytes = std::size_t{96} << 20U;
  // How much of the log a start may have to read.
  std::uint64_t log_bytes = std::uint64_t{256} << 20U;
};

// Keeps the index entries of large checkpoints in memory, and stores many at once as sorted files. That costs
// a fraction of storing them one by one.
//
// It buffers only entries that say what their events say, and the store records the first of those events. So
// the log has them all, and they are read from there after a crash.
//
// The thread that checkpoints drives it. Any thread may call copy() and copy_to().
class WriteBack {
 public:
  WriteBack(Store& store, const Log& log, WriteBackLimits limits)
      : store_(store), log_(log), limits_(limits) {}
  WriteBack(const WriteBack&) = delete;
  WriteBack& operator=(const WriteBack&) = delete;
  ~WriteBack();

  // Stores what an earlier process had buffered.
  void recover(const Catalog& catalog);
  // Set if the stored index lacks what the events after it have done.
  [[nodiscard]] std::optional<Seq> unindexed_after() const;

  [[nodiscard]] const RecentEntries& entries() const { return entries_; }

  // Writes `batch`, which has the events of `changes` and follows the log's head.
  void commit(Store::Batch& batch, RecentEntries::Changes changes, std::uint64_t event_bytes);
  // For entries that the log does not tell. No entry may be waiting when the batch is written.
  static void stage(Store::Batch& batch, const RecentEntries::Changes& changes);

  void flush();
  void flush_if_full();
  // Unless a large checkpoint has come since the last call.
  void flush_if_calm();
  // Before the events up to `seq` are dropped.
  void flush_if_needs(Seq seq);

  // The entries, as they are during `freeze`.
  RecentEntries copy(const std::function<void()>& freeze) const;
  // The same as that of the store.
  void copy_to(const std::filesystem::path& folder) const;

 private:
  void buffer(RecentEntries::Changes changes);
  void store_entries(bool is_last);
  void store_as_files();

  Store& store_;
  const Log& log_;
  WriteBackLimits limits_;
  mutable std::mutex entries_mutex_;  // Keeps the entries in step with the store.
  mutable std::mutex files_mutex_;
  RecentEntries entries_;
  Seq buffered_after_ = 0;
  std::uint64_t event_bytes_ = 0;  // Past `buffered_after_`.
  bool is_calm_ = true;
};

}  // namespace tailrace::stream

#pragma once

#include <filesystem>
#include <mutex>

#include "stream/catalog/catalog.h"
#include "stream/index/index_files.h"
#include "stream/index/recent_entries.h"
#include "stream/log/log.h"

namespace tailrace::stream {

struct WriteBackLimits {
  // Fewer entries go into the store at once, unless they are large, come in quick succession, or others are
  // waiting.
  std::size_t fewest_to_hold = 1000;
  // Fewer do not pay for a file of their own.
  std::size_t fewest_for_files = 5000;
  // Shared by the streams of the process.
  std::size_t bytes = std::size_t{64} << 20U;
  // How much of the log a start may have to read.
  std::uint64_t log_bytes = std::uint64_t{256} << 20U;
  // The store's entries move to a sorted file once they take this much.
  std::uint64_t stored_bytes = std::uint64_t{64} << 20U;
  CompactionLimits compaction;
};

// Keeps the index entries of large checkpoints in memory, and writes many at once as a sorted file. That
// costs a fraction of putting them into the store one by one, as those of small checkpoints are. An entry in
// the store hides those in the files, so the store's entries move to a file before any newer ones do.
//
// It buffers only entries that say what their events say, and the store records the first of those events. So
// the log has them all, and they are read from there after a crash.
//
// The thread that checkpoints drives it. Any thread may call copy() and copy_to().
class WriteBack {
 public:
  WriteBack(Store& store, const Log& log, const Catalog& catalog, IndexFiles& files, WriteBackLimits limits);
  WriteBack(const WriteBack&) = delete;
  WriteBack& operator=(const WriteBack&) = delete;
  ~WriteBack();

  // Stores what an earlier process had buffered.
  void recover();
  // Set if the stored index lacks what the events after it have done.
  [[nodiscard]] std::optional<Seq> unindexed_after() const;

  [[nodiscard]] const RecentEntries& entries() const { return entries_; }

  // Writes `batch`, which has the events of `changes` and follows the log's head. The `erased` tables
  // lose their entries in the files.
  void commit(Store::Batch& batch, RecentEntries::Changes changes, std::vector<TableId> erased,
              std::uint64_t event_bytes);
  // For entries that the log does not tell. No entry may be waiting when the batch is written.
  void stage(Store::Batch& batch, const RecentEntries::Changes& changes);

  void flush();
  // Leaves no entry in the store either.
  void flush_to_files();
  void flush_if_full();
  // Unless a large checkpoint has come since the last call. It also starts a compaction that was put off.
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
  void put_into_store(Store::Batch& batch, TableId table, const RecentEntries::Item& item, bool is_in_files);
  [[nodiscard]] std::shared_ptr<const SortedFile> write_file();
  void move_all_stored_entries();
  // Moves the store's first entries to a file.
  void move_stored_entries();
  [[nodiscard]] std::unique_lock<std::mutex> lock_files() const;

  Store& store_;
  const Log& log_;
  const Catalog& catalog_;
  IndexFiles& files_;
  WriteBackLimits limits_;
  mutable std::mutex entries_mutex_;  // Keeps the entries in step with the store and the files.
  mutable std::mutex files_mutex_;
  RecentEntries entries_;
  Seq buffered_after_ = 0;
  std::uint64_t event_bytes_ = 0;  // Past `buffered_after_`.
  std::uint64_t stored_bytes_;     // About what the entries in the store take.
  std::string key_;
  std::uint64_t direct_bytes_ = 0;  // Of events whose entries went into the store since flush_if_calm().
  bool may_have_stored_ = true;
  bool is_calm_ = true;
  bool has_erased_ = false;
};

}  // namespace tailrace::stream

#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "base/error.h"
#include "stream/catalog/catalog.h"
#include "stream/index/file_set.h"
#include "stream/rocksdb/store.h"

namespace tailrace::stream {

struct CompactionLimits {
  // With more files than this, a third of them become one.
  std::size_t most_files = 32;
  // Files with fewer bytes in all are merged at once, and others on a thread of their own.
  std::uint64_t background_bytes = std::uint64_t{8} << 20U;
};

// Keeps the sorted files of a row index, and compacts them. A file belongs to the index from the synced write
// that records it in the store, so a crash leaves at most an unrecorded file, which the next start removes.
//
// The thread that checkpoints drives it. Any thread may call current(), is_compacting() and copy_to().
class IndexFiles {
 public:
  // Gives an encoded entry as it is to be stored. The result lasts until the next call.
  using Edit = std::function<std::string_view(TableId, std::string_view)>;

  IndexFiles(Store& store, Access access, CompactionLimits limits);

  [[nodiscard]] std::shared_ptr<const FileSet> current() const;

  [[nodiscard]] SortedFile::Writer new_file();
  // Makes the file durable, and returns it. That is null if it has no entries.
  [[nodiscard]] std::shared_ptr<const SortedFile> finish(SortedFile::Writer& writer) const;
  // These two write `batch` along with their own change.
  void add(std::shared_ptr<const SortedFile> file, Store::Batch& batch);
  void erase(std::span<const TableId> tables, Store::Batch& batch);

  // Merges files if they are too many, or mostly hold entries that were replaced or erased. Throws if an
  // earlier compaction has met a fault that does not pass.
  void compact_if_due(const Catalog& catalog);
  // The same, but only if that was put off: by another compaction, or by the end of the last process.
  void compact_if_put_off(const Catalog& catalog);
  [[nodiscard]] bool is_compacting() const { return is_compacting_; }
  // Merges all files now, so that none holds an entry that was replaced or erased.
  void rewrite(const Edit& edit = nullptr);

  // Makes a store in the new `folder`, with these files. No add() may run meanwhile.
  void copy_to(const std::filesystem::path& folder) const;

 private:
  void remove_unrecorded_files() const;
  // Writes the batch that records `file`, which may be null.
  void record(Store::Batch& batch, const SortedFile* file);
  void remove_abandoned_files();
  void publish(const std::function<void(FileSet&)>& change);
  // `older` has the files before `inputs`.
  void merge(const FileSet& inputs, const FileSet& older, const Edit& edit, const std::stop_token& stop);
  void merge_or_warn(const FileSet& inputs, const FileSet& older, const std::stop_token& stop);
  void replace(const FileSet& inputs, std::shared_ptr<const SortedFile> output);

  Store& store_;
  CompactionLimits limits_;
  std::atomic<std::uint64_t> next_number_ = 1;
  mutable std::mutex current_mutex_;
  std::shared_ptr<const FileSet> current_;
  mutable std::mutex replacing_;
  std::mutex abandoned_mutex_;
  std::vector<std::filesystem::path> abandoned_;  // The writes that were to record them have failed.
  bool is_put_off_ = true;
  std::atomic<bool> is_compacting_ = false;
  std::optional<Error> failure_;  // The compacting thread has it while it runs.
  std::jthread compactor_;
};

}  // namespace tailrace::stream

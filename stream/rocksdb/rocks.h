#pragma once

#include <rocksdb/db.h>

#include <memory>
#include <mutex>
#include <vector>

#include "stream/rocksdb/durability_manifest.h"
#include "stream/rocksdb/store.h"

namespace tailrace::stream {

// The open database behind a Store. It opens only with all that was ever durable in it. Any thread may call.
class Store::Rocks {
 public:
  Rocks(std::filesystem::path folder, Access access);
  Rocks(const Rocks&) = delete;
  Rocks& operator=(const Rocks&) = delete;
  ~Rocks();

  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }
  [[nodiscard]] rocksdb::DB& db() const { return *open_->db; }
  [[nodiscard]] rocksdb::ColumnFamilyHandle* handle(Family family) const {
    return open_->handles[static_cast<std::size_t>(family)];
  }

  // Turns a failure into an Error.
  void check(const rocksdb::Status& status) const;

  void write(rocksdb::WriteBatch& batch);
  void write_unsynced(rocksdb::WriteBatch& batch);
  void compact();
  void compact(Family family, const rocksdb::Slice& first, const rocksdb::Slice& last);
  void copy_to(const std::filesystem::path& folder);

 private:
  struct Open {
    Open() = default;
    Open(const Open&) = delete;
    Open& operator=(const Open&) = delete;
    ~Open();

    std::unique_ptr<rocksdb::DB> db;
    std::vector<rocksdb::ColumnFamilyHandle*> handles;
  };

  void open(Access access, const rocksdb::DBOptions& options,
            const std::vector<rocksdb::ColumnFamilyDescriptor>& families);
  void open_and_verify(const rocksdb::DBOptions& options,
                       const std::vector<rocksdb::ColumnFamilyDescriptor>& families);
  void open_for_writing(bool is_new);
  [[nodiscard]] std::uint64_t stored_writes() const;
  [[nodiscard]] std::uint64_t first_needed_journal() const;
  void record_durable_files();
  void keep_a_memtable_in_use() const;

  std::filesystem::path folder_;
  std::unique_ptr<Open> open_;
  std::mutex writing_;  // Guards the rest.
  DurabilityManifest durability_;
  Descriptor durability_file_;
  std::size_t written_bytes_ = 0;
};

}  // namespace tailrace::stream

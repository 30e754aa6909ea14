#include "stream/rocksdb/tuning.h"

#include <rocksdb/cache.h>
#include <rocksdb/env.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/slice_transform.h>
#include <rocksdb/table.h>
#include <rocksdb/write_buffer_manager.h>

#include "model/schema.h"

namespace tailrace::stream {
namespace {

constexpr std::size_t kMiB = std::size_t{1} << 20U;

// RocksDB aborts when it writes again to a log file of its own that has met a full disk. Its failures come
// back from our calls anyway.
class SilentLogger final : public rocksdb::Logger {
 public:
  using rocksdb::Logger::Logv;
  void Logv(const char* /*format*/, va_list /*arguments*/) override {}
};

// All stores of the process share the cache and the budget for memtables.
const std::shared_ptr<rocksdb::Cache>& shared_cache() {
  static const auto cache = rocksdb::NewLRUCache(48 * kMiB, 2);
  return cache;
}

const std::shared_ptr<rocksdb::WriteBufferManager>& shared_write_budget() {
  static const auto budget = std::make_shared<rocksdb::WriteBufferManager>(160 * kMiB);
  return budget;
}

rocksdb::ColumnFamilyOptions family_options(Family family) {
  rocksdb::BlockBasedTableOptions table;
  table.block_cache = shared_cache();
  table.cache_index_and_filter_blocks = true;
  table.checksum = rocksdb::kXXH3;  // Debian's build has no hardware CRC32.
  rocksdb::ColumnFamilyOptions options;
  options.compression = rocksdb::kLZ4Compression;
  options.write_buffer_size = 4 * kMiB;
  if (family == Family::kIndex) {
    options.write_buffer_size = 32 * kMiB;
    // Recent files are read at random and soon rewritten, so only the last level is compressed.
    options.compression = rocksdb::kNoCompression;
    options.bottommost_compression = rocksdb::kLZ4Compression;
    options.level0_file_num_compaction_trigger = 8;
    options.target_file_size_base = 32 * kMiB;
    options.level_compaction_dynamic_level_bytes = true;
    options.memtable_whole_key_filtering = true;
    options.memtable_prefix_bloom_size_ratio = 0.02;
    // Longer than the start of a table's range tombstone, which RocksDB would insert with the rows' hint.
    options.memtable_insert_with_hint_prefix_extractor.reset(
        rocksdb::NewFixedPrefixTransform(sizeof(TableId) + 1));
    table.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));
    table.data_block_index_type = rocksdb::BlockBasedTableOptions::kDataBlockBinaryAndHash;
  } else if (family == Family::kLog || family == Family::kSpool) {
    options.write_buffer_size = 16 * kMiB;
    table.block_size = std::size_t{64} * 1024;
  }
  if (family == Family::kLog) {
    // Log files never overlap, so they move down unchanged. Only there can drop_files_below() free them.
    options.level0_file_num_compaction_trigger = 1;
  }
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  return options;
}

}  // namespace

rocksdb::DBOptions database_options(Access access) {
  rocksdb::DBOptions options;
  // The stricter modes refuse the tail that a power cut leaves. The DurabilityManifest shows if more than
  // that is lost.
  options.wal_recovery_mode = rocksdb::WALRecoveryMode::kPointInTimeRecovery;
  options.avoid_flush_during_shutdown = true;  // Whatever matters is in the journal.
  options.db_host_id.clear();
  options.allow_concurrent_memtable_write = false;  // Needed for insert hints; there is one writer anyway.
  options.write_buffer_manager = shared_write_budget();
  options.max_total_wal_size = 256 * kMiB;
  options.info_log = std::make_shared<SilentLogger>();
  options.stats_dump_period_sec = 0;
  // A reader keeps every file open, so that a daemon that starts meanwhile cannot take one away.
  options.max_open_files = access == Access::kRead ? -1 : 512;
  return options;
}

std::vector<rocksdb::ColumnFamilyDescriptor> column_families() {
  return {{rocksdb::kDefaultColumnFamilyName, family_options(Family::kMeta)},
          {"log", family_options(Family::kLog)},
          {"index", family_options(Family::kIndex)},
          {"seen", family_options(Family::kSeen)},
          {"spool", family_options(Family::kSpool)}};
}

}  // namespace tailrace::stream

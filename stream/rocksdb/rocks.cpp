#include "stream/rocksdb/rocks.h"

#include <fmt/core.h>
#include <rocksdb/transaction_log.h>
#include <rocksdb/utilities/checkpoint.h>

#include <algorithm>
#include <fstream>

#include "base/bytes.h"
#include "base/text.h"
#include "stream/rocksdb/tuning.h"

namespace tailrace::stream {
namespace {

constexpr std::string_view kWritesKey = "writes";

bool is_manifest(const std::filesystem::path& file) {
  return file.filename().string().starts_with("MANIFEST-");
}

std::vector<std::filesystem::path> files_ending(const std::filesystem::path& folder,
                                                std::string_view ending) {
  std::vector<std::filesystem::path> found;
  std::error_code reported_by_rocksdb;
  for (const std::filesystem::path& file : std::filesystem::directory_iterator(folder, reported_by_rocksdb)) {
    if (file.extension() == ending) found.push_back(file);
  }
  return found;
}

// RocksDB reads the block of a sorted file's properties before it verifies it, and aborts unless that ends
// with one restart point. The block and its checksum stand right before the first one that the footer names.
bool has_broken_properties(const std::filesystem::path& path) {
  constexpr std::uint64_t kMagic = 0x88e241b785f4cff7;
  constexpr std::streamoff kTrailerBytes = 5;
  std::string footer(53, '\0');
  std::ifstream file(path);
  file.seekg(-std::ssize(footer), std::ios::end).read(footer.data(), std::ssize(footer));
  // One that is unfinished or gone is for RocksDB to judge.
  if (!file || ByteReader(std::string_view(footer).substr(footer.size() - 8)).little(8) != kMagic)
    return false;
  const auto next_block =
      static_cast<std::streamoff>(ByteReader(std::string_view(footer).substr(1)).varint());
  std::string ending(8, '\0');
  file.seekg(next_block - kTrailerBytes - std::ssize(ending)).read(ending.data(), std::ssize(ending));
  return ByteReader(ending).little(8) != std::uint64_t{1} << 32U;
}

}  // namespace

Store::Rocks::Open::~Open() {
  for (rocksdb::ColumnFamilyHandle* each : handles)
    db->DestroyColumnFamilyHandle(each).PermitUncheckedError();
}

Store::Rocks::Rocks(std::filesystem::path folder, Access access) : folder_(std::move(folder)) {
  const std::optional<DurabilityManifest> found = DurabilityManifest::read(folder_);
  durability_ = found.value_or(DurabilityManifest());
  if (access == Access::kRead) {
    open_and_verify(database_options(access), column_families());
    return;
  }
  // Opening for writing would delete whatever RocksDB has failed to read.
  if (found) open_and_verify(database_options(access), {column_families().front()});
  open_for_writing(!found);
}

// One unflushed metadata entry makes the next start read all that was written after it.
Store::Rocks::~Rocks() {
  if (written_bytes_ > std::size_t{8} << 20U) db().Flush({}, open_->handles).PermitUncheckedError();
}

void Store::Rocks::open(Access access, const rocksdb::DBOptions& options,
                        const std::vector<rocksdb::ColumnFamilyDescriptor>& families) {
  open_ = std::make_unique<Open>();
  rocksdb::DB* opened = nullptr;
  const rocksdb::Status status =
      access == Access::kRead
          ? rocksdb::DB::OpenForReadOnly(options, folder_, families, &open_->handles, &opened)
          : rocksdb::DB::Open(options, folder_, families, &open_->handles, &opened);
  open_->db.reset(opened);
  // That is how a missing file or column family is told.
  if (status.IsPathNotFound() || status.IsNotFound() || status.IsInvalidArgument())
    throw damaged_store(folder_, status.ToString());
  check(status);
}

void Store::Rocks::open_and_verify(const rocksdb::DBOptions& options,
                                   const std::vector<rocksdb::ColumnFamilyDescriptor>& families) {
  durability_.check_manifest(folder_);
  for (const std::filesystem::path& file : files_ending(folder_, ".sst")) {
    if (has_broken_properties(file))
      throw damaged_store(folder_, file.filename().string() + " cannot be read");
  }
  // First, as a running daemon deletes a journal only once the manifest says that it may.
  const std::uint64_t broken = durability_.last_broken_journal(folder_);
  const std::vector<std::filesystem::path> journals = files_ending(folder_, ".log");
  open(Access::kRead, options, families);
  // RocksDB reads the manifest and then the journals that it finds, and misses one that has gone in between.
  if (!std::ranges::all_of(journals, [](const auto& journal) { return std::filesystem::exists(journal); }))
    throw Error(Fault::kTransient, fmt::format("state folder {} changed as it was read", folder_.string()),
                "try again");
  if (broken != 0 && broken >= first_needed_journal())
    throw damaged_store(folder_, journal_name(broken) + " is missing or cut short");
  if (const std::uint64_t stored = stored_writes(); stored < durability_.writes)
    throw damaged_store(folder_,
                        fmt::format("only {} of its {} writes can be read", stored, durability_.writes));
}

void Store::Rocks::open_for_writing(bool is_new) {
  rocksdb::DBOptions options = database_options(Access::kWrite);
  options.create_if_missing = is_new;
  options.create_missing_column_families = is_new;
  open(Access::kWrite, options, column_families());
  // A crash under format 1 may have left these, with rows that no purge would reach.
  for (const std::filesystem::path& file : files_ending(folder_, ".draft")) std::filesystem::remove(file);
  durability_ = {.writes = stored_writes()};
  record_durable_files();
  durability_file_ = durability_.create(folder_);
}

std::uint64_t Store::Rocks::stored_writes() const {
  std::string count;
  const rocksdb::Status status = db().Get({}, handle(Family::kMeta), kWritesKey, &count);
  if (!status.IsNotFound()) check(status);
  return parse_number<std::uint64_t>(count).value_or(0);
}

std::uint64_t Store::Rocks::first_needed_journal() const {
  std::uint64_t number = 0;
  require(db().GetIntProperty(rocksdb::DB::Properties::kMinLogNumberToKeep, &number));
  return number;
}

// A journal is forgotten only with a manifest that has its contents.
void Store::Rocks::record_durable_files() {
  const std::uint64_t first = first_needed_journal();
  std::vector<std::string> files;
  std::uint64_t bytes = 0;
  if (!db().GetLiveFiles(files, &bytes, false).ok()) return;
  for (const std::string& file : files) {
    if (is_manifest(file) && durability_.record_manifest(folder_.string() + file, bytes))
      durability_.journals.erase(durability_.journals.begin(), durability_.journals.lower_bound(first));
  }
}

void Store::Rocks::check(const rocksdb::Status& status) const {
  if (status.ok()) return;
  if (status.IsCorruption()) throw damaged_store(folder_, status.ToString());
  const std::string message = fmt::format("state folder {}: {}", folder_.string(), status.ToString());
  if (status.IsNoSpace()) throw Error(Fault::kTransient, message, "free some disk space, or lower max_size");
  throw Error(Fault::kOperatorAction, message,
              "check the disk and the folder's permissions, then start again");
}

// After a full disk RocksDB gives up its journal only if it has a memtable to flush. Otherwise it aborts at
// the next write.
void Store::Rocks::keep_a_memtable_in_use() const {
  std::uint64_t entries = 0;
  require(db().GetIntProperty(handle(Family::kMeta), rocksdb::DB::Properties::kNumEntriesActiveMemTable,
                              &entries));
  if (entries > 0) return;
  rocksdb::WriteOptions options;
  options.disableWAL = true;
  check(db().Put(options, handle(Family::kMeta), kWritesKey, std::to_string(durability_.writes)));
}

// Nothing may throw once the batch is stored: the caller would take it for lost.
void Store::Rocks::write(rocksdb::WriteBatch& batch) {
  const std::scoped_lock lock(writing_);
  keep_a_memtable_in_use();
  check(batch.Put(handle(Family::kMeta), kWritesKey, std::to_string(durability_.writes + 1)));
  rocksdb::WriteOptions options;
  options.sync = true;
  check(db().Write(options, &batch));
  written_bytes_ += batch.GetDataSize();
  ++durability_.writes;
  if (std::unique_ptr<rocksdb::LogFile> journal; db().GetCurrentWalFile(&journal).ok()) {
    if (!durability_.journals.contains(journal->LogNumber())) record_durable_files();
    durability_.record_journal(journal->LogNumber(), journal->SizeFileBytes());
  }
  durability_.update(durability_file_);
}

void Store::Rocks::write_unsynced(rocksdb::WriteBatch& batch) {
  const std::scoped_lock lock(writing_);
  keep_a_memtable_in_use();
  check(db().Write({}, &batch));
}

void Store::Rocks::compact(Family family, const rocksdb::Slice& first, const rocksdb::Slice& last) {
  rocksdb::CompactRangeOptions options;
  options.exclusive_manual_compaction = false;
  options.bottommost_level_compaction = rocksdb::BottommostLevelCompaction::kForceOptimized;
  check(db().CompactRange(options, handle(family), &first, &last));
  const std::scoped_lock lock(writing_);
  record_durable_files();
  durability_.update(durability_file_);
}

// A journal is deleted once every family is flushed.
void Store::Rocks::compact() {
  check(db().Flush({}, open_->handles));
  rocksdb::CompactRangeOptions options;
  options.bottommost_level_compaction = rocksdb::BottommostLevelCompaction::kForce;
  for (rocksdb::ColumnFamilyHandle* family : open_->handles)
    check(db().CompactRange(options, family, nullptr, nullptr));
  const std::scoped_lock lock(writing_);
  record_durable_files();
  durability_.update(durability_file_);
}

void Store::Rocks::copy_to(const std::filesystem::path& folder) {
  DurabilityManifest copied{.writes = stored_writes()};
  rocksdb::Checkpoint* made = nullptr;
  check(rocksdb::Checkpoint::Create(&db(), &made));
  check(std::unique_ptr<rocksdb::Checkpoint>(made)->CreateCheckpoint(folder));
  for (const std::filesystem::directory_entry& file : std::filesystem::directory_iterator(folder)) {
    const std::filesystem::path& path = file.path();
    if (is_manifest(path)) copied.record_manifest(path, file.file_size());
    if (path.extension() == ".log")
      copied.record_journal(parse_number<std::uint64_t>(path.stem().string()).value_or(0), file.file_size());
  }
  static_cast<void>(copied.create(folder));
}

}  // namespace tailrace::stream

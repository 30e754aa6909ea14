// SortedFile::Writer.

#include <fcntl.h>

#include <algorithm>

#include "base/heartbeat.h"
#include "base/tagged.h"
#include "stream/index/sorted_file.h"

namespace tailrace::stream {
namespace {

// A lookup reads and verifies a whole block, so blocks are small.
constexpr std::size_t kSortedBlockBytes = 1024;
constexpr std::size_t kBlocksPerPartition = 128;
// With large rows, this keeps a partition's offsets within their 32 bits.
constexpr std::size_t kMostPartitionBytes = std::size_t{16} << 20U;
// They lie together, so that one read gets them all.
constexpr std::size_t kDirectoriesTogether = 16;
constexpr std::size_t kKeysPerFilterWord = 5;
constexpr std::size_t kWriteBytes = std::size_t{512} << 10U;

}  // namespace

SortedFile::Writer::Writer(const std::filesystem::path& folder, std::uint64_t number)
    : path_(path_of(folder, number)),
      number_(number),
      descriptor_(Descriptor::open(path_, O_WRONLY | O_CREAT | O_EXCL)) {}

SortedFile::Writer::~Writer() {
  std::error_code left_to_the_next_start;
  if (!is_kept_) std::filesystem::remove(path_, left_to_the_next_start);
}

void SortedFile::Writer::put(TableId table, std::string_view key, std::string_view value) {
  if (section_ == nullptr || table != table_) {
    end_partition();
    append_directories();
    table_ = table;
    section_ = &contents_.sections[table];
    section_->first_key = key;
  }
  if (key.size() + value.size() >= kLargeEntryBytes && filled_ > sealed_) {
    end_block();
    end_partition_if_full();
  }
  append_string(key);
  last_key_at_ = filled_ - key.size();
  last_key_bytes_ = key.size();
  append_string(value);
  hashes_.push_back(hash(key));
  ++section_->entries;
  section_->bytes += key.size() + value.size();
  if (filled_ - sealed_ < kSortedBlockBytes) return;
  end_block();
  end_partition_if_full();
}

void SortedFile::Writer::end_partition_if_full() {
  if (listings_.size() == kBlocksPerPartition * kListingBytes ||
      bytes() - partition_at_ >= kMostPartitionBytes)
    end_partition();
}

SortedFile::Record SortedFile::Writer::finish() {
  end_partition();
  append_directories();
  const std::uint64_t contents_at = bytes();
  append(encode_record(contents_));
  seal();
  write_out();
  descriptor_.sync(path_.string());
  Descriptor::open(path_.parent_path(), O_RDONLY | O_DIRECTORY).sync(path_.parent_path().string());
  return {.number = number_, .bytes = written_, .contents_at = contents_at};
}

void SortedFile::Writer::append(std::string_view bytes) {
  if (filled_ + bytes.size() > buffer_.size()) buffer_.resize(filled_ + bytes.size() + kWriteBytes);
  std::ranges::copy(bytes, buffer_.data() + filled_);
  filled_ += bytes.size();
}

void SortedFile::Writer::append_string(std::string_view bytes) {
  std::string length;
  put_varint(length, bytes.size());
  append(length);
  append(bytes);
}

void SortedFile::Writer::seal() {
  std::string sum;
  put_fixed(sum, checksum(std::string_view(buffer_).substr(sealed_, filled_ - sealed_), written_ + sealed_));
  append(sum);
  sealed_ = filled_;
  if (filled_ >= kWriteBytes) write_out();
}

void SortedFile::Writer::end_block() {
  last_keys_.append(buffer_, last_key_at_, last_key_bytes_);
  seal();
  put_fixed(listings_, static_cast<std::uint32_t>(bytes() - partition_at_));
  put_fixed(listings_, static_cast<std::uint32_t>(last_keys_.size()));
}

void SortedFile::Writer::end_partition() {
  if (hashes_.empty()) return;
  if (filled_ > sealed_) end_block();
  std::vector<std::uint64_t> filter((hashes_.size() / kKeysPerFilterWord) + 1);
  for (const std::uint64_t each : hashes_) {
    const FilterBits bits = filter_bits(each, filter.size());
    filter[bits.word] |= bits.mask;
  }
  std::string words;
  for (const std::uint64_t word : filter) put_fixed(words, word);

  std::string& directory = directories_.emplace_back();
  put_string(directory, words);
  put_string(directory, listings_);
  directory += last_keys_;
  section_->partitions.push_back(
      {.last_key = last_keys_.substr(last_keys_.size() - last_key_bytes_), .blocks_at = partition_at_});
  partition_at_ = bytes();
  hashes_.clear();
  listings_.clear();
  last_keys_.clear();
  if (directories_.size() == kDirectoriesTogether) append_directories();
}

void SortedFile::Writer::append_directories() {
  for (std::size_t at = 0; at < directories_.size(); ++at) {
    Partition& partition = section_->partitions[section_->partitions.size() - directories_.size() + at];
    partition.directory_at = bytes();
    append(directories_[at]);
    seal();
    partition.directory_bytes = bytes() - partition.directory_at;
  }
  directories_.clear();
  partition_at_ = bytes();
}

// The disk starts on each piece at once, so the sync at the end is short, and holds up no checkpoint's.
void SortedFile::Writer::write_out() {
  if (filled_ == 0) return;
  descriptor_.write({buffer_.data(), filled_}, path_.string());
  sync_file_range(descriptor_.get(), static_cast<off_t>(written_), static_cast<off_t>(filled_),
                  SYNC_FILE_RANGE_WRITE);
  written_ += filled_;
  filled_ = sealed_ = 0;
  Heartbeat::beat();
}

}  // namespace tailrace::stream

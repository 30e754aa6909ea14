#include "stream/index/sorted_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "base/error.h"
#include "base/tagged.h"
#include "model/row.h"
#include "stream/rocksdb/durability_manifest.h"

namespace tailrace::stream {
namespace {

// The keys lie scattered in memory, so most are judged by their prefixes alone.
bool is_past(const SortedFile::Sought& sought, const SortedFile::Partition& partition) {
  if (sought.prefix != partition.last_prefix) return sought.prefix > partition.last_prefix;
  return sought.key > partition.last_key;
}

}  // namespace

SortedFile::SortedFile(const std::filesystem::path& folder, const Record& record)
    : path_(path_of(folder, record.number)),
      record_(record),
      descriptor_(open(path_.c_str(), O_RDONLY | O_CLOEXEC)) {
  if (!descriptor_.is_open()) {
    if (errno == ENOENT) fail("is missing");
    throw os_error("open " + path_.string());
  }
  // It saves a little on each read, and is refused to all but the file's owner.
  fcntl(descriptor_.get(), F_SETFL, O_NOATIME);
  std::string buffer;
  contents_ = decode_record<Contents>(
      verified(read(record.contents_at, record.bytes - record.contents_at, buffer), record.contents_at));
  for (auto& [table, section] : contents_.sections) {
    for (Partition& partition : section.partitions) partition.last_prefix = sort_prefix(partition.last_key);
  }
}

std::filesystem::path SortedFile::path_of(const std::filesystem::path& folder, std::uint64_t number) {
  return folder / fmt::format("{:06}{}", number, kEnding);
}

std::uint64_t SortedFile::hash(std::string_view key) { return XXH3_64bits(key.data(), key.size()); }

std::uint64_t SortedFile::checksum(std::string_view payload, std::uint64_t offset) {
  return hash(payload) ^ offset;
}

SortedFile::FilterBits SortedFile::filter_bits(std::uint64_t key_hash, std::size_t words) {
  FilterBits bits{.word = ((key_hash >> 32U) * words) >> 32U};
  for (unsigned shift = 0; shift < 30; shift += 6)
    bits.mask |= std::uint64_t{1} << ((key_hash >> shift) & 63U);
  return bits;
}

std::string_view SortedFile::read(std::uint64_t offset, std::size_t size, std::string& buffer) const {
  if (buffer.size() < size) buffer.resize(size);
  for (std::size_t done = 0; done < size;) {
    const ssize_t got =
        pread(descriptor_.get(), &buffer[done], size - done, static_cast<off_t>(offset + done));
    if (got < 0) throw os_error("read " + path_.string());
    if (got == 0) fail("is cut short");
    done += static_cast<std::size_t>(got);
  }
  return {buffer.data(), size};
}

std::string_view SortedFile::verified(std::string_view block, std::uint64_t offset) const {
  ByteReader in(block);
  const std::string_view payload = in.take(block.size() - sizeof(std::uint64_t));
  if (in.fixed<std::uint64_t>() != checksum(payload, offset)) fail("has a wrong checksum");
  return payload;
}

void SortedFile::fail(std::string_view sign) const {
  throw damaged_store(path_.parent_path(), fmt::format("{} {}", path_.filename().string(), sign));
}

bool SortedFile::Cursor::find(std::span<Sought> sought, const Found& found) {
  sought = {std::ranges::lower_bound(sought, std::string_view(section_.first_key), {}, &Sought::key),
            sought.end()};
  const std::vector<Partition>& partitions = section_.partitions;
  for (auto partition = partitions.begin(); !sought.empty(); ++partition) {
    const auto is_passed = [&](const Partition& each) { return is_past(sought.front(), each); };
    if (partition != partitions.end() && is_passed(*partition))
      partition = std::partition_point(partition, partitions.end(), is_passed);
    if (partition == partitions.end()) break;
    const auto number = static_cast<std::size_t>(partition - partitions.begin());
    buffer_directories(number, sought);
    enter_partition(number);
    const auto end =
        std::ranges::find_if(sought, [&](const Sought& each) { return is_past(each, *partition); });
    if (!find_in_partition({sought.begin(), end}, found)) return false;
    sought = {end, sought.end()};
  }
  return true;
}

void SortedFile::Cursor::buffer_directories(std::size_t from, std::span<const Sought> sought) {
  if (from < directories_to_) return;
  const std::vector<Partition>& partitions = section_.partitions;
  const auto end_of = [&](std::size_t at) {
    return partitions[at].directory_at + partitions[at].directory_bytes;
  };
  std::size_t to = from + 1;
  while (to < partitions.size() && partitions[to].directory_at == end_of(to - 1)) ++to;
  const std::size_t enough_keys = to - from;
  if (sought.size() < enough_keys || is_past(sought[enough_keys - 1], partitions[to - 1])) to = from + 1;
  directories_at_ = partitions[from].directory_at;
  file_.read(directories_at_, end_of(to - 1) - directories_at_, directories_);
  directories_to_ = to;
}

bool SortedFile::Cursor::find_in_partition(std::span<Sought> sought, const Found& found) {
  candidates_.clear();
  std::size_t block = 0;
  for (Sought& each : sought) {
    if (!may_have(each.hash)) continue;
    block = block_of(each.key, block);
    candidates_.push_back({.sought = &each, .block = block});
  }
  for (std::span<const Candidate> rest = candidates_; !rest.empty(); rest = rest.subspan(1)) {
    if (rest[0].block >= buffered_to_) buffer_nearby(rest);
    if (rest[0].block != block_) enter_block(rest[0].block);
    Sought& each = *rest[0].sought;
    while (key_ < each.key) read_entry();
    each.is_found = key_ == each.key;
    if (each.is_found && !found(each.place, value_)) return false;
  }
  return true;
}

bool SortedFile::Cursor::may_have(std::uint64_t key_hash) const {
  const FilterBits bits = filter_bits(key_hash, filter_.size() / sizeof(std::uint64_t));
  const auto word = ByteReader(filter_.substr(bits.word * sizeof(std::uint64_t))).fixed<std::uint64_t>();
  return (word & bits.mask) == bits.mask;
}

std::size_t SortedFile::Cursor::block_of(std::string_view key, std::size_t low) const {
  for (std::size_t high = blocks() - 1; low < high;) {
    const std::size_t middle = (low + high) / 2;
    if (last_key(middle) < key) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

// Reading through a small gap costs less than another system call.
void SortedFile::Cursor::buffer_nearby(std::span<const Candidate> candidates) {
  constexpr std::size_t kMostGapBytes = 4096;
  const std::size_t from = candidates[0].block;
  std::size_t to = from + 1;
  for (const Candidate& next : candidates) {
    if (block_start(next.block) > block_start(to) + kMostGapBytes ||
        block_start(next.block + 1) > block_start(from) + kMostReadBytes)
      break;
    to = next.block + 1;
  }
  buffer_blocks(from, to);
}

void SortedFile::Cursor::buffer_blocks(std::size_t from, std::size_t to) {
  file_.read(partition_at_ + block_start(from), block_start(to) - block_start(from), buffer_);
  buffered_from_ = from;
  buffered_to_ = to;
}

bool SortedFile::Cursor::seek(std::string_view key) {
  if (!reach_partition(key)) return false;
  if (block_ == kNone) {
    enter_block(block_of(key, 0));
  } else if (last_key(block_) < key) {
    enter_block(block_of(key, block_ + 1));
  }
  while (key_ < key) read_entry();
  return true;
}

bool SortedFile::Cursor::next() {
  if (!unread_.done()) {
    read_entry();
  } else if (block_ + 1 < blocks()) {
    enter_block(block_ + 1);
  } else if (partition_ + 1 < section_.partitions.size()) {
    enter_partition(partition_ + 1);
    enter_block(0);
  } else {
    return false;
  }
  return true;
}

bool SortedFile::Cursor::reach_partition(std::string_view key) {
  const std::vector<Partition>& partitions = section_.partitions;
  if (partition_ != kNone && key <= partitions[partition_].last_key) return true;
  if (key > partitions.back().last_key) return false;
  const auto found =
      std::ranges::partition_point(partitions, [&](const Partition& each) { return each.last_key < key; });
  enter_partition(static_cast<std::size_t>(found - partitions.begin()));
  return true;
}

void SortedFile::Cursor::enter_partition(std::size_t partition) {
  if (block_ == kNone || buffered_to_ != blocks()) read_ahead_ = 0;
  const Partition& entered = section_.partitions[partition];
  buffer_directories(partition, {});
  ByteReader in(file_.verified(
      std::string_view(directories_).substr(entered.directory_at - directories_at_, entered.directory_bytes),
      entered.directory_at));
  filter_ = in.string();
  listings_ = in.string();
  last_keys_ = in.rest();
  partition_ = partition;
  partition_at_ = entered.blocks_at;
  block_ = kNone;
  buffered_from_ = buffered_to_ = 0;
}

// A walk has a cursor in every file. So that they do not each hold a large row, such a row is read only when
// its value is asked for, and is let go when the cursor moves on. The directory has its key.
void SortedFile::Cursor::enter_block(std::size_t block) {
  constexpr std::size_t kMostKeptBytes = std::size_t{1} << 20U;
  block_ = block;
  if (block >= buffered_to_) {
    if (buffer_.size() > kMostKeptBytes) std::string().swap(buffer_);
    if (block_start(block + 1) - block_start(block) >= 2 * kLargeEntryBytes) {
      key_ = last_key(block);
      unread_ = ByteReader(std::string_view());
      return;
    }
    read_ahead_from(block);
  }
  open_block();
}

// The longer blocks are read one after another, the more are read at once.
void SortedFile::Cursor::read_ahead_from(std::size_t block) {
  constexpr std::size_t kReadAheadStep = 512;
  read_ahead_ = block == buffered_to_ ? std::min(kMostReadBytes, (2 * read_ahead_) + kReadAheadStep) : 0;
  std::size_t to = block + 1;
  while (to < blocks() && block_start(to + 1) - block_start(block) <= read_ahead_) ++to;
  buffer_blocks(block, to);
}

void SortedFile::Cursor::open_block() {
  const std::size_t start = block_start(block_);
  const std::string_view stored =
      std::string_view(buffer_).substr(start - block_start(buffered_from_), block_start(block_ + 1) - start);
  unread_ = ByteReader(file_.verified(stored, partition_at_ + start));
  read_entry();
}

std::string_view SortedFile::Cursor::value() {
  if (block_ >= buffered_to_) {
    buffer_blocks(block_, block_ + 1);
    open_block();
  }
  return value_;
}

void SortedFile::Cursor::read_entry() {
  key_ = unread_.string();
  value_ = unread_.string();
}

std::size_t SortedFile::Cursor::block_start(std::size_t block) const {
  return block == 0 ? 0 : ByteReader(listings_.substr((block - 1) * kListingBytes)).fixed<std::uint32_t>();
}

std::size_t SortedFile::Cursor::key_start(std::size_t block) const {
  if (block == 0) return 0;
  return ByteReader(listings_.substr((block * kListingBytes) - sizeof(std::uint32_t))).fixed<std::uint32_t>();
}

std::string_view SortedFile::Cursor::last_key(std::size_t block) const {
  const std::size_t start = key_start(block);
  return last_keys_.substr(start, key_start(block + 1) - start);
}

}  // namespace tailrace::stream

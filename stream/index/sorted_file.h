#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "base/system.h"
#include "model/schema.h"
#include "stream/index/entry_cursor.h"

namespace tailrace::stream {

// A file of index entries by table and key, which never changes. docs/formats.md has the layout.
//
// Each table's entries lie in small blocks, and a run of blocks makes a partition with a directory and a
// Bloom filter. Only the list of partitions stays in memory. Lookups come in key order, so one read of a
// directory serves many keys, and no cache is needed but the system's. Any thread may read. Damage throws
// Error.
class SortedFile {
 public:
  static constexpr std::string_view kEnding = ".rows";

  // What the store records of a file.
  struct Record {
    std::uint64_t number = 0;
    std::uint64_t bytes = 0;
    std::uint64_t contents_at = 0;

    static void fields(auto& self, auto& field) {
      field(1, self.number);
      field(2, self.bytes);
      field(3, self.contents_at);
    }
  };
  struct Partition {
    std::string last_key;
    std::uint64_t directory_at = 0;
    std::uint64_t directory_bytes = 0;
    std::uint64_t blocks_at = 0;
    std::uint64_t last_prefix = 0;  // Of `last_key`. It is not stored.

    static void fields(auto& self, auto& field) {
      field(1, self.last_key);
      field(2, self.directory_at);
      field(3, self.directory_bytes);
      field(4, self.blocks_at);
    }
  };
  // The entries of one table. There is at least one.
  struct Section {
    std::uint64_t entries = 0;
    std::uint64_t bytes = 0;  // Of the keys and values.
    std::string first_key;
    std::vector<Partition> partitions;

    static void fields(auto& self, auto& field) {
      field(1, self.entries);
      field(2, self.bytes);
      field(3, self.first_key);
      field(4, self.partitions);
    }
  };
  struct Contents {
    std::map<TableId, Section> sections;

    static void fields(auto& self, auto& field) { field(1, self.sections); }
  };

  struct Sought {
    std::string_view key;
    std::size_t place = 0;
    std::uint64_t prefix = 0;
    std::uint64_t hash = 0;
    bool is_found = false;
  };
  // Gets a key's place and its encoded entry. Returning false ends the lookup.
  using Found = std::function<bool(std::size_t, std::string_view)>;

  class Cursor;
  class Writer;

  SortedFile(const std::filesystem::path& folder, const Record& record);

  [[nodiscard]] static std::filesystem::path path_of(const std::filesystem::path& folder,
                                                     std::uint64_t number);
  // What the filters know a key by.
  [[nodiscard]] static std::uint64_t hash(std::string_view key);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] const Record& record() const { return record_; }
  [[nodiscard]] const std::map<TableId, Section>& sections() const { return contents_.sections; }

 private:
  // A directory has two numbers for each block: where it ends, and where its last key ends.
  static constexpr std::size_t kListingBytes = 2 * sizeof(std::uint32_t);

  // An entry of this size has a block to itself, so a block of twice the size has only one entry.
  static constexpr std::size_t kLargeEntryBytes = std::size_t{64} << 10U;

  // All bits of a key are in one word of the filter.
  struct FilterBits {
    std::size_t word = 0;
    std::uint64_t mask = 0;
  };
  static FilterBits filter_bits(std::uint64_t key_hash, std::size_t words);
  // It covers the offset too, so that a block in the wrong place is noticed.
  static std::uint64_t checksum(std::string_view payload, std::uint64_t offset);

  // The result lies in `buffer`, which only grows.
  std::string_view read(std::uint64_t offset, std::size_t size, std::string& buffer) const;
  // The block without its checksum.
  [[nodiscard]] std::string_view verified(std::string_view block, std::uint64_t offset) const;
  [[noreturn]] void fail(std::string_view sign) const;

  std::filesystem::path path_;
  Record record_;
  Descriptor descriptor_;
  Contents contents_;
};

// It borrows the file.
class SortedFile::Cursor final : public EntryCursor {
 public:
  Cursor(const SortedFile& file, const Section& section) : file_(file), section_(section) {}

  bool seek(std::string_view key) override;
  bool next() override;
  [[nodiscard]] std::string_view key() const override { return key_; }
  [[nodiscard]] std::string_view value() override;

  // For a new cursor. Marks those of the sorted keys that the file has. Returns false if `found` has.
  bool find(std::span<Sought> sought, const Found& found);

 private:
  static constexpr std::size_t kNone = SIZE_MAX;
  static constexpr std::size_t kMostReadBytes = std::size_t{128} << 10U;

  // A key that has passed the filter.
  struct Candidate {
    Sought* sought = nullptr;
    std::size_t block = 0;
  };

  // Reads the directories from `from` on that lie together, if most of them have keys to serve.
  void buffer_directories(std::size_t from, std::span<const Sought> sought);
  bool find_in_partition(std::span<Sought> sought, const Found& found);
  [[nodiscard]] bool may_have(std::uint64_t key_hash) const;
  // The first block from `low` on that reaches the key.
  [[nodiscard]] std::size_t block_of(std::string_view key, std::size_t low) const;
  void buffer_nearby(std::span<const Candidate> candidates);
  void buffer_blocks(std::size_t from, std::size_t to);
  bool reach_partition(std::string_view key);
  void enter_partition(std::size_t partition);
  void enter_block(std::size_t block);
  void read_ahead_from(std::size_t block);
  void open_block();
  void read_entry();
  [[nodiscard]] std::size_t blocks() const { return listings_.size() / kListingBytes; }
  // These two count from the partition's start. They take blocks() too, for the end.
  [[nodiscard]] std::size_t block_start(std::size_t block) const;
  [[nodiscard]] std::size_t key_start(std::size_t block) const;
  [[nodiscard]] std::string_view last_key(std::size_t block) const;

  const SortedFile& file_;
  const Section& section_;

  std::size_t partition_ = kNone;
  std::uint64_t partition_at_ = 0;
  std::string directories_;
  std::uint64_t directories_at_ = 0;
  std::size_t directories_to_ = 0;  // The first partition past them.
  std::string_view filter_;
  std::string_view listings_;
  std::string_view last_keys_;

  std::string buffer_;
  std::size_t buffered_from_ = 0;  // These two are numbers of blocks.
  std::size_t buffered_to_ = 0;
  std::size_t read_ahead_ = 0;
  std::vector<Candidate> candidates_;

  std::size_t block_ = kNone;  // Past the buffered ones while only the key of a large entry is known.
  ByteReader unread_{std::string_view()};
  std::string_view key_;
  std::string_view value_;
};

// Takes entries in the order of table and key. It removes its file unless it is told to keep it.
class SortedFile::Writer {
 public:
  Writer(const std::filesystem::path& folder, std::uint64_t number);
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  ~Writer();

  void put(TableId table, std::string_view key, std::string_view value);
  [[nodiscard]] bool empty() const { return contents_.sections.empty(); }
  [[nodiscard]] std::uint64_t bytes() const { return written_ + filled_; }

  // The file and its name are durable on return.
  Record finish();
  void keep() { is_kept_ = true; }

 private:
  void append(std::string_view bytes);
  void append_string(std::string_view bytes);
  // Appends the checksum of all since the last one.
  void seal();
  void end_block();
  void end_partition_if_full();
  void end_partition();
  void append_directories();
  void write_out();

  std::filesystem::path path_;
  std::uint64_t number_;
  Descriptor descriptor_;
  bool is_kept_ = false;

  std::string buffer_;
  std::size_t filled_ = 0;
  std::size_t sealed_ = 0;
  std::uint64_t written_ = 0;

  Contents contents_;
  TableId table_ = 0;
  Section* section_ = nullptr;
  std::uint64_t partition_at_ = 0;
  std::size_t last_key_at_ = 0;  // In the buffer.
  std::size_t last_key_bytes_ = 0;
  std::string listings_;
  std::string last_keys_;
  std::vector<std::uint64_t> hashes_;
  std::vector<std::string> directories_;  // Of the last partitions.
};

}  // namespace tailrace::stream

#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "model/format.h"

namespace tailrace::stream {

// Key spaces, each tuned for its own pattern of use.
enum class Family : std::uint8_t { kMeta, kLog, kIndex, kSeen, kSpool };

enum class Access : std::uint8_t {
  kWrite,  // One process at a time.
  kRead,   // Sees the store as it was when opened, and takes no lock.
};

// One RocksDB database. Any thread may call; failures throw Error.
class Store {
  class Rocks;

 public:
  // Changes that reach the disk together or not at all.
  class Batch {
   public:
    explicit Batch(const Store& store);
    Batch(const Batch&) = delete;
    Batch& operator=(const Batch&) = delete;
    ~Batch();

    void put(Family family, std::string_view key, std::string_view value);
    void erase(Family family, std::string_view key);
    // Erases the stored keys that start with `prefix`.
    void erase_prefix(Family family, std::string_view prefix);
    // Erases the keys in [first, limit). That slows later reads until the range is compacted.
    void erase_range(Family family, std::string_view first, std::string_view limit);
    // Makes room for so many more bytes at once.
    void reserve(std::size_t more_bytes);
    [[nodiscard]] std::size_t bytes() const;

   private:
    friend class Store;
    struct Changes;
    const Store& store_;
    std::unique_ptr<Changes> changes_;
  };

  // Walks the keys in [first, limit) in order. What it returns lasts until it moves.
  class Cursor {
   public:
    Cursor(const Store& store, Family family, std::string_view first, std::string limit);
    Cursor(const Cursor&) = delete;
    Cursor& operator=(const Cursor&) = delete;
    ~Cursor();

    [[nodiscard]] bool valid() const;
    [[nodiscard]] std::string_view key() const;
    [[nodiscard]] std::string_view value() const;
    void next();
    void seek(std::string_view key);

   private:
    struct Position;
    std::unique_ptr<Position> position_;
  };

  // Throws if the folder is damaged or of a later format, and then changes nothing in it.
  Store(const std::filesystem::path& folder, Access access);
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;
  ~Store();

  // Reads `live` as it is now, and must not be written to.
  struct Frozen {
    const Store& live;
  };
  explicit Store(Frozen frozen);

  // For a store that is only read: get() and cursors give its metadata records through `migrate`.
  void read_through(MigrateRecord migrate) { migrate_ = migrate; }

  [[nodiscard]] const std::filesystem::path& folder() const;

  // Makes a store in the new `folder` that holds all that is durable now.
  void copy_to(const std::filesystem::path& folder) const;

  [[nodiscard]] std::optional<std::string> get(Family family, std::string_view key) const;

  // Calls `found` with the position and value of each stored one of the sorted `keys`, until it says false.
  using Found = std::function<bool(std::size_t, std::string_view)>;
  void get_sorted(Family family, std::span<const std::string_view> keys, const Found& found) const;

  [[nodiscard]] Cursor with_prefix(Family family, std::string_view prefix) const;

  // The last key with the prefix, or the prefix if there is none. Nothing if it takes long to find.
  [[nodiscard]] std::optional<std::string> last_key(Family family, const std::string& prefix) const;

  // About how much the files hold of the keys in [first, limit).
  [[nodiscard]] std::uint64_t stored_bytes(Family family, std::string_view first,
                                           std::string_view limit) const;

  // Whether files are being merged, or are due to be.
  [[nodiscard]] bool is_compacting() const;

  // Durable on return. No reader sees the changes before that.
  void write(Batch& batch);
  void write(Family family, std::string_view key, std::string_view value);
  // Durable with the next write(), and never after a later change.
  void write_unsynced(Batch& batch);

  // Writes every file anew, so that none holds a value that was overwritten or erased.
  void drop_old_values();
  // The same for the keys from `first` to `last`, which may still be in the journal.
  void compact_range(Family family, std::string_view first, std::string_view last);

  // For the files that are written from now on.
  void set_compressed(Family family, bool is_compressed);

  // Frees the files that hold only keys below `limit`. Other such keys stay for now.
  void drop_files_below(Family family, std::string_view limit);

 private:
  struct Moment;

  [[nodiscard]] std::optional<std::string> get_stored(Family family, std::string_view key) const;
  [[nodiscard]] std::string migrated(std::string_view key, std::string_view value) const;

  MigrateRecord migrate_ = nullptr;
  std::shared_ptr<Rocks> rocks_;
  std::unique_ptr<Moment> moment_;
};

// Where a named metadata entry lies in Family::kMeta.
[[nodiscard]] inline std::string metadata_store_key(std::string_view name) {
  return std::string("note/").append(name);
}

// The first key past all that start with `prefix`.
[[nodiscard]] std::string prefix_end(std::string_view prefix);

}  // namespace tailrace::stream

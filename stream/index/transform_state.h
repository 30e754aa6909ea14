#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "model/calendar.h"
#include "model/schema.h"
#include "stream/rocksdb/store.h"

namespace tailrace::stream {

// The numbers are stored.
enum class TransformKeySpace : std::uint8_t {
  kHeld = 1,          // The key of a report, and the HeldRow.
  kTargetKeys = 2,    // Where the key is computed: the source's key, and the target's.
  kOwners = 3,        // The reverse.
  kWaiters = 4,       // A target's key followed by the source's key of a row that is held for wanting it too.
  kDropped = 5,       // The key of a held row that a person has given up, and a digest of that version.
  kDroppedCount = 6,  // Under the empty key, how many of the held rows are given up, in decimal.
};

// A row that is kept from the stream until its source mends it. It borrows its bytes.
struct HeldRow {
  SchemaId schema = 0;
  std::uint64_t scan = 0;  // The last that had begun when it was reported.
  Instant time = 0;
  std::string_view violation;
  std::string_view wanted_key;  // Set if it waits for that.
  std::string_view row;

  [[nodiscard]] std::string encode() const;
  static HeldRow decode(std::string_view bytes);
};

// What is kept of a transformed table's rows beside the row index. Reads see its own edits.
class TransformStateStore {
 public:
  using Visit = std::function<bool(std::string_view key, std::string_view value)>;

  explicit TransformStateStore(const Store& store) : store_(store) {}

  [[nodiscard]] std::optional<std::string> get(TransformKeySpace key_space, TableId table,
                                               std::string_view key) const;
  // Until `visit` returns false. It may edit.
  void each(TransformKeySpace key_space, TableId table, std::string_view prefix, const Visit& visit) const;

  // A dropped row stays held, so that reading it again does not bring it back. It is only no longer listed.
  [[nodiscard]] std::uint64_t dropped_rows(TableId table) const;

  // An empty value erases the key.
  void put(TransformKeySpace key_space, TableId table, std::string_view key, std::string_view value);
  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  void stage(Store::Batch& batch) const;
  // The batch must have no other edit of that table.
  static void clear(Store::Batch& batch, TableId table, bool keeps_dropped_keys = false);

 private:
  const Store& store_;
  std::map<std::string, std::string, std::less<>> edits_;
  std::size_t bytes_ = 0;
};

}  // namespace tailrace::stream

#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/schema.h"
#include "stream/store.h"

namespace tailrace::stream {

// What is remembered of the last row emitted under a key.
struct Entry {
  // The numbers are stored.
  enum class Form : std::uint8_t {
    kAbsent = 0,
    kRow = 1,
    kFingerprint = 2,
    kUnsureRow = 3,  // As emitted, but some values may not be those that the source's log had at that point.
  };

  Form form = Form::kAbsent;
  SchemaId schema = 0;
  std::string_view bytes;

  [[nodiscard]] bool exists() const { return form != Form::kAbsent; }
  // The row, or nothing if only its fingerprint is known.
  [[nodiscard]] std::string_view row() const {
    return form == Form::kFingerprint ? std::string_view() : bytes;
  }
};

// One scan of one table.
struct ScanId {
  TableId table = 0;
  std::uint64_t number = 0;
};

// Maps each key of each table to its entry. It is used by the thread that checkpoints.
//
// While a table is scanned again, the index also records which keys were seen, as ranges that hold no
// unseen key. If the source's key order is ours, that is one range per chunk and one per deleted row.
class RowIndex {
 public:
  explicit RowIndex(const Store& store) : store_(store) {}

  // Gets a position in `keys` and its entry, which lasts for the call. Returning false ends the lookup.
  using Found = std::function<bool(std::size_t, const Entry&)>;
  using Visit = std::function<bool(std::string_view key, const Entry&)>;

  // `keys` are sorted and distinct. Best for keys that lie far apart.
  void find(TableId table, std::span<const std::string_view> keys, const Found& found) const;

  // The same, best for keys that lie together. Sets `gap_before[i]` if the index holds a key between
  // keys i - 1 and i.
  void find_run(TableId table, std::span<const std::string_view> keys, const Found& found,
                std::vector<bool>& gap_before) const;

  // Visit entries from the key `from` on, in order, until `visit` returns false.
  void each(TableId table, std::string_view from, const Visit& visit) const;
  void each_unseen(ScanId scan, std::string_view from, const Visit& visit) const;

  // An absent entry erases the key.
  static void put(Store::Batch& batch, TableId table, std::string_view key, const Entry& entry);
  static void erase_table(Store::Batch& batch, TableId table);
  static void mark_seen(Store::Batch& batch, ScanId scan, std::string_view first, std::string_view last);
  static void forget_seen(Store::Batch& batch, ScanId scan);

 private:
  const Store& store_;
};

}  // namespace tailrace::stream

#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "stream/catalog/hidden_columns.h"
#include "stream/index/file_set.h"
#include "stream/index/recent_entries.h"
#include "stream/rocksdb/store.h"

namespace tailrace::stream {

// One scan of one table.
struct ScanId {
  TableId table = 0;
  std::uint64_t number = 0;
};

// Maps each key of each table to its entry: the recent one in memory, or else the one in the store, or else
// that of the newest sorted file. It is read as the Redactor leaves it.
//
// While a table is scanned again, the index also records which keys were seen, as ranges that hold no
// unseen key. If the source's key order is ours, that is one range per chunk and one per deleted row.
class RowIndex {
 public:
  using Files = std::function<std::shared_ptr<const FileSet>()>;

  RowIndex(const Store& store, const RecentEntries& recent, Files files, const HiddenColumns& hidden)
      : store_(store), recent_(recent), files_(std::move(files)), hidden_(hidden) {}

  // Gets a position in `keys` and its entry, which lasts for the call. Returning false ends the lookup.
  using Found = std::function<bool(std::size_t, const Entry&)>;
  using Visit = std::function<bool(std::string_view key, const Entry&)>;

  // `keys` are sorted and distinct, and are found in any order. Best for keys that lie far apart.
  void find(TableId table, std::span<const std::string_view> keys, const Found& found) const;

  // The same, best for keys that lie together. Sets `gap_before[i]` if the index holds a key between
  // keys i - 1 and i.
  void find_run(TableId table, std::span<const std::string_view> keys, const Found& found,
                std::vector<bool>& gap_before) const;

  // Visit entries from the key `from` on, in order, until `visit` returns false.
  void each(TableId table, std::string_view from, const Visit& visit) const;
  void each_unseen(ScanId scan, std::string_view from, const Visit& visit) const;

  static void mark_seen(Store::Batch& batch, ScanId scan, std::string_view first, std::string_view last);
  static void forget_seen(Store::Batch& batch, ScanId scan);

  // In the store. That of an empty key is the prefix of the table's keys, also among the seen ones.
  static std::string stored_key(TableId table, std::string_view key);

 private:
  class Decoder;
  class Walk;

  // Takes the keys that the store has out of `sought`. Returns false if `found` has.
  bool find_stored(TableId table, std::vector<FileSet::Sought>& sought, const FileSet::Found& found) const;

  const Store& store_;
  const RecentEntries& recent_;
  Files files_;
  const HiddenColumns& hidden_;
};

}  // namespace tailrace::stream

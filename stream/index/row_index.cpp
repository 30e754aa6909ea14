#include "stream/index/row_index.h"

#include <algorithm>

#include "base/bytes.h"
#include "stream/catalog/redactor.h"

namespace tailrace::stream {
namespace {

std::string seen_prefix(ScanId scan) {
  std::string out;
  put_fixed(out, scan.table);
  put_fixed(out, scan.number);
  return out;
}

class RecentLayer final : public EntryCursor {
 public:
  RecentLayer(const RecentEntries& entries, TableId table) : cursor_(entries, table) {}

  bool seek(std::string_view key) override {
    cursor_.seek(key);
    return cursor_.item() != nullptr;
  }
  bool next() override {
    cursor_.next();
    return cursor_.item() != nullptr;
  }
  [[nodiscard]] std::string_view key() const override { return cursor_.item()->key(); }
  [[nodiscard]] std::string_view value() override { return cursor_.item()->value(); }

 private:
  RecentEntries::Cursor cursor_;
};

// It ends after `last`, unless that is empty.
class StoredLayer final : public EntryCursor {
 public:
  StoredLayer(const Store& store, TableId table, std::string_view first, std::string_view last)
      : table_(table),
        cursor_(store, Family::kIndex, RowIndex::stored_key(table, first),
                last.empty() ? prefix_end(RowIndex::stored_key(table, {}))
                             : RowIndex::stored_key(table, last) + '\0') {}

  bool seek(std::string_view sought) override {
    if (cursor_.valid() && key() < sought) cursor_.seek(RowIndex::stored_key(table_, sought));
    return cursor_.valid();
  }
  bool next() override {
    cursor_.next();
    return cursor_.valid();
  }
  [[nodiscard]] std::string_view key() const override { return cursor_.key().substr(sizeof(TableId)); }
  [[nodiscard]] std::string_view value() override { return cursor_.value(); }

 private:
  TableId table_;
  Store::Cursor cursor_;
};

}  // namespace

class RowIndex::Decoder {
 public:
  Decoder(const HiddenColumns& hidden, TableId table) {
    if (!hidden.with_lifted(table).empty()) redactor_.emplace(hidden);
  }

  // The entry lasts until the next call.
  Entry operator()(std::string_view stored) {
    return redactor_ ? redactor_->entry(Entry::decode(stored)) : Entry::decode(stored);
  }

 private:
  std::optional<Redactor> redactor_;
};

// The entries of a table that exist, in order, from `first` on and up to `last` unless that is empty.
class RowIndex::Walk {
 public:
  Walk(const RowIndex& index, TableId table, std::string_view first, std::string_view last = {})
      : last_(last),
        files_(index.files_()),
        entries_(layers(index, table, first), first),
        decode_(index.hidden_, table) {
    skip_tombstones();
  }

  [[nodiscard]] bool valid() const { return entries_.valid() && (last_.empty() || entries_.key() <= last_); }
  [[nodiscard]] std::string_view key() const { return entries_.key(); }
  [[nodiscard]] Entry entry() { return decode_(entries_.value()); }

  void next() {
    entries_.next();
    skip_tombstones();
  }

  // `key` is past the present one.
  void seek(std::string_view key) {
    entries_.seek(key);
    skip_tombstones();
  }

 private:
  [[nodiscard]] LayeredCursor::Layers layers(const RowIndex& index, TableId table,
                                             std::string_view first) const {
    LayeredCursor::Layers all;
    all.push_back(std::make_unique<RecentLayer>(index.recent_, table));
    all.push_back(std::make_unique<StoredLayer>(index.store_, table, first, last_));
    files_->add_layers(table, all);
    return all;
  }

  void skip_tombstones() {
    while (valid() && entries_.value().empty()) entries_.next();
  }

  std::string_view last_;
  std::shared_ptr<const FileSet> files_;
  LayeredCursor entries_;
  Decoder decode_;
};

void RowIndex::find(TableId table, std::span<const std::string_view> keys, const Found& found) const {
  Decoder decode(hidden_, table);
  const FileSet::Found unless_tombstone = [&](std::size_t at, std::string_view value) {
    return value.empty() || found(at, decode(value));
  };
  std::vector<FileSet::Sought> sought;
  sought.reserve(keys.size());
  RecentEntries::Cursor recent(recent_, table);
  for (std::size_t at = 0; at < keys.size(); ++at) {
    recent.seek(keys[at]);
    const RecentEntries::Item* const item = recent.item();
    if (item == nullptr || item->key() != keys[at]) {
      sought.push_back({.key = keys[at], .place = at});
    } else if (!unless_tombstone(at, item->value())) {
      return;
    }
  }
  if (find_stored(table, sought, unless_tombstone))
    files_()->find(table, std::move(sought), unless_tombstone);
}

bool RowIndex::find_stored(TableId table, std::vector<FileSet::Sought>& sought,
                           const FileSet::Found& found) const {
  constexpr std::size_t kKeysWorthABound = 8;
  // Under a backlog the store has no entries, and new rows tend to come past all others.
  const std::optional<std::string> bound = sought.size() < kKeysWorthABound
                                               ? std::nullopt
                                               : store_.last_key(Family::kIndex, stored_key(table, {}));
  const std::span<FileSet::Sought> asked(
      sought.begin(), std::ranges::partition_point(sought, [&](const FileSet::Sought& each) {
        return !bound || each.key <= std::string_view(*bound).substr(sizeof(TableId));
      }));
  if (asked.empty()) return true;
  std::string buffer;
  for (const FileSet::Sought& each : asked) {
    put_fixed(buffer, table);
    buffer += each.key;
  }
  std::vector<std::string_view> stored_keys;
  stored_keys.reserve(asked.size());
  ByteReader in(buffer);
  for (const FileSet::Sought& each : asked) stored_keys.push_back(in.take(sizeof(TableId) + each.key.size()));
  bool goes_on = true;
  store_.get_sorted(Family::kIndex, stored_keys, [&](std::size_t at, std::string_view value) {
    asked[at].is_found = true;
    goes_on = found(asked[at].place, value);
    return goes_on;
  });
  std::erase_if(sought, [](const FileSet::Sought& each) { return each.is_found; });
  return goes_on;
}

void RowIndex::find_run(TableId table, std::span<const std::string_view> keys, const Found& found,
                        std::vector<bool>& gap_before) const {
  gap_before.assign(keys.size(), false);
  if (keys.empty()) return;
  Walk rows(*this, table, keys.front(), keys.back());
  for (std::size_t at = 0; at < keys.size() && rows.valid(); ++at) {
    if (rows.key() < keys[at]) {
      gap_before[at] = true;
      rows.next();
      if (rows.valid() && rows.key() < keys[at]) rows.seek(keys[at]);
      if (!rows.valid()) return;
    }
    if (rows.key() != keys[at]) continue;
    if (!found(at, rows.entry())) return;
    rows.next();
  }
}

void RowIndex::each(TableId table, std::string_view from, const Visit& visit) const {
  for (Walk rows(*this, table, from); rows.valid() && visit(rows.key(), rows.entry());) rows.next();
}

void RowIndex::each_unseen(ScanId scan, std::string_view from, const Visit& visit) const {
  const std::string prefix = seen_prefix(scan);
  // `from` is unseen, so no range that starts before it reaches past it.
  Store::Cursor ranges(store_, Family::kSeen, prefix + std::string(from), prefix_end(prefix));
  Walk rows(*this, scan.table, from);
  while (rows.valid()) {
    if (ranges.valid()) {
      const std::string_view both = ranges.key().substr(prefix.size());
      const std::size_t split = ByteReader(ranges.value()).varint();
      if (rows.key() >= both.substr(0, split)) {
        const std::string_view last = both.substr(split);
        if (rows.key() == last) {
          rows.next();
        } else if (rows.key() < last) {
          rows.seek(std::string(last) + '\0');
        }
        ranges.next();
        continue;
      }
    }
    if (!visit(rows.key(), rows.entry())) return;
    rows.next();
  }
}

void RowIndex::mark_seen(Store::Batch& batch, ScanId scan, std::string_view first, std::string_view last) {
  // No key is a prefix of another, so these sort by `first`. With `last` in the stored key too, a short
  // range never replaces a long one.
  std::string split;
  put_varint(split, first.size());
  batch.put(Family::kSeen, seen_prefix(scan).append(first).append(last), split);
}

void RowIndex::forget_seen(Store::Batch& batch, ScanId scan) {
  batch.erase_prefix(Family::kSeen, seen_prefix(scan));
}

std::string RowIndex::stored_key(TableId table, std::string_view key) {
  std::string out;
  put_fixed(out, table);
  return out += key;
}

}  // namespace tailrace::stream

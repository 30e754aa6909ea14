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
      : table_(table),
        last_(last),
        stored_(index.store_, Family::kIndex, stored_key(table, first),
                last.empty() ? prefix_end(stored_key(table, {})) : stored_key(table, last) + '\0'),
        recent_(index.recent_, table),
        decode_(index.hidden_, table) {
    recent_.seek(first);
    settle();
  }

  [[nodiscard]] bool valid() const { return is_valid_; }
  [[nodiscard]] std::string_view key() const { return key_; }
  [[nodiscard]] Entry entry() { return decode_(is_recent_ ? recent_.item()->value() : stored_.value()); }

  void next() {
    if (is_recent_) {
      recent_.next();
    } else {
      stored_.next();
    }
    settle();
  }

  // `key` is past the present one.
  void seek(std::string_view key) {
    stored_.seek(stored_key(table_, key));
    recent_.seek(key);
    settle();
  }

 private:
  void settle() {
    for (;; recent_.next()) {
      is_valid_ = stored_.valid();
      if (is_valid_) key_ = stored_.key().substr(sizeof(TableId));
      const RecentEntries::Item* const item = recent_.item();
      is_recent_ =
          item != nullptr && (is_valid_ ? item->key() <= key_ : last_.empty() || item->key() <= last_);
      if (!is_recent_) return;
      if (is_valid_ && item->key() == key_) stored_.next();
      key_ = item->key();
      is_valid_ = true;
      if (!item->value().empty()) return;
    }
  }

  TableId table_;
  std::string_view last_;
  Store::Cursor stored_;
  RecentEntries::Cursor recent_;
  Decoder decode_;
  std::string_view key_;
  bool is_valid_ = false;
  bool is_recent_ = false;
};

void RowIndex::find(TableId table, std::span<const std::string_view> keys, const Found& found) const {
  constexpr std::size_t kKeysWorthABound = 64;
  // New rows tend to come past all others, where the store need not be asked.
  const std::optional<std::string> bound =
      keys.size() < kKeysWorthABound ? std::nullopt : store_.last_key(Family::kIndex, stored_key(table, {}));
  std::vector<std::size_t> places;
  std::string buffer;
  Decoder decode(hidden_, table);
  RecentEntries::Cursor recent(recent_, table);
  for (std::size_t at = 0; at < keys.size(); ++at) {
    recent.seek(keys[at]);
    if (const RecentEntries::Item* const item = recent.item(); item != nullptr && item->key() == keys[at]) {
      if (!item->value().empty() && !found(at, decode(item->value()))) return;
    } else if (!bound || keys[at] <= std::string_view(*bound).substr(sizeof(TableId))) {
      places.push_back(at);
      put_fixed(buffer, table);
      buffer += keys[at];
    }
  }
  std::vector<std::string_view> stored_keys;
  stored_keys.reserve(places.size());
  ByteReader in(buffer);
  for (const std::size_t at : places) stored_keys.push_back(in.take(sizeof(TableId) + keys[at].size()));
  store_.get_sorted(Family::kIndex, stored_keys,
                    [&](std::size_t at, std::string_view value) { return found(places[at], decode(value)); });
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

#include "stream/row_index.h"

#include "model/bytes.h"

namespace tailrace::stream {
namespace {

std::string index_key(TableId table, std::string_view key) {
  std::string out;
  put_fixed(out, table);
  return out.append(key);
}

std::string_view row_key(const Store::Cursor& cursor) { return cursor.key().substr(sizeof(TableId)); }

std::string seen_prefix(ScanId scan) {
  std::string out;
  put_fixed(out, scan.table);
  put_fixed(out, scan.number);
  return out;
}

Entry decode_entry(std::string_view bytes) {
  ByteReader in(bytes);
  return {.form = static_cast<Entry::Form>(in.byte()), .schema = in.varint<SchemaId>(), .bytes = in.rest()};
}

}  // namespace

void RowIndex::find(TableId table, std::span<const std::string_view> keys, const Found& found) const {
  std::string buffer;
  for (const std::string_view key : keys) {
    put_fixed(buffer, table);
    buffer += key;
  }
  std::vector<std::string_view> full_keys;
  full_keys.reserve(keys.size());
  ByteReader in(buffer);
  for (const std::string_view key : keys) full_keys.push_back(in.take(sizeof(TableId) + key.size()));
  store_.get_sorted(Family::kIndex, full_keys,
                    [&](std::size_t at, std::string_view value) { return found(at, decode_entry(value)); });
}

void RowIndex::find_run(TableId table, std::span<const std::string_view> keys, const Found& found,
                        std::vector<bool>& gap_before) const {
  gap_before.assign(keys.size(), false);
  if (keys.empty()) return;
  Store::Cursor cursor(store_, Family::kIndex, index_key(table, keys.front()),
                       index_key(table, keys.back()) + '\0');
  for (std::size_t at = 0; at < keys.size() && cursor.valid(); ++at) {
    if (row_key(cursor) < keys[at]) {
      gap_before[at] = true;
      cursor.next();
      if (cursor.valid() && row_key(cursor) < keys[at]) cursor.seek(index_key(table, keys[at]));
      if (!cursor.valid()) return;
    }
    if (row_key(cursor) != keys[at]) continue;
    if (!found(at, decode_entry(cursor.value()))) return;
    cursor.next();
  }
}

void RowIndex::each(TableId table, std::string_view from, const Visit& visit) const {
  Store::Cursor cursor(store_, Family::kIndex, index_key(table, from), prefix_end(index_key(table, {})));
  while (cursor.valid() && visit(row_key(cursor), decode_entry(cursor.value()))) cursor.next();
}

void RowIndex::each_unseen(ScanId scan, std::string_view from, const Visit& visit) const {
  const std::string prefix = seen_prefix(scan);
  // `from` is unseen, so no range that starts before it reaches past it.
  Store::Cursor ranges(store_, Family::kSeen, prefix + std::string(from), prefix_end(prefix));
  Store::Cursor rows(store_, Family::kIndex, index_key(scan.table, from),
                     prefix_end(index_key(scan.table, {})));
  while (rows.valid()) {
    if (ranges.valid()) {
      const std::string_view both = ranges.key().substr(prefix.size());
      const std::size_t split = ByteReader(ranges.value()).varint();
      if (row_key(rows) >= both.substr(0, split)) {
        const std::string_view last = both.substr(split);
        if (row_key(rows) == last) {
          rows.next();
        } else if (row_key(rows) < last) {
          rows.seek(index_key(scan.table, last) + '\0');
        }
        ranges.next();
        continue;
      }
    }
    if (!visit(row_key(rows), decode_entry(rows.value()))) return;
    rows.next();
  }
}

void RowIndex::put(Store::Batch& batch, TableId table, std::string_view key, const Entry& entry) {
  static thread_local std::string full_key;  // Spares long keys an allocation each.
  full_key.clear();
  put_fixed(full_key, table);
  full_key += key;
  if (!entry.exists()) {
    batch.erase(Family::kIndex, full_key);
    return;
  }
  std::string head;
  put_byte(head, static_cast<unsigned>(entry.form));
  put_varint(head, entry.schema);
  batch.put(Family::kIndex, full_key, head, entry.bytes);
}

void RowIndex::erase_table(Store::Batch& batch, TableId table) {
  for (const Family family : {Family::kIndex, Family::kSeen})
    batch.erase_prefix(family, index_key(table, {}));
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

}  // namespace tailrace::stream

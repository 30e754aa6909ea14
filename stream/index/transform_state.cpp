#include "stream/index/transform_state.h"

#include "base/text.h"
#include "stream/index/row_index.h"

namespace tailrace::stream {
namespace {

// A shelf lies in the row index, under an id that no table reaches.
std::string shelved(TransformKeySpace key_space, TableId table, std::string_view key) {
  return RowIndex::stored_key((static_cast<TableId>(key_space) << 28U) | table, key);
}

}  // namespace

std::string HeldRow::encode() const {
  std::string out;
  put_varint(out, schema);
  put_varint(out, scan);
  put_fixed(out, time);
  put_string(out, violation);
  put_string(out, wanted_key);
  return out.append(row);
}

HeldRow HeldRow::decode(std::string_view bytes) {
  ByteReader in(bytes);
  return {in.varint<SchemaId>(), in.varint(), in.fixed<Instant>(), in.string(), in.string(), in.rest()};
}

std::optional<std::string> TransformStateStore::get(TransformKeySpace key_space, TableId table,
                                                    std::string_view key) const {
  const std::string stored = shelved(key_space, table, key);
  const auto edit = edits_.find(stored);
  if (edit == edits_.end()) return store_.get(Family::kIndex, stored);
  return edit->second.empty() ? std::nullopt : std::optional(edit->second);
}

void TransformStateStore::each(TransformKeySpace key_space, TableId table, std::string_view prefix,
                               const Visit& visit) const {
  const std::string first = shelved(key_space, table, prefix);
  for (auto edit = edits_.lower_bound(first); edit != edits_.end() && edit->first.starts_with(first);
       ++edit) {
    if (!edit->second.empty() &&
        !visit(std::string_view(edit->first).substr(sizeof(TableId)), std::string(edit->second)))
      return;
  }
  for (auto cursor = store_.with_prefix(Family::kIndex, first); cursor.valid(); cursor.next()) {
    if (!edits_.contains(cursor.key()) && !visit(cursor.key().substr(sizeof(TableId)), cursor.value()))
      return;
  }
}

std::uint64_t TransformStateStore::dropped_rows(TableId table) const {
  return parse_number<std::uint64_t>(get(TransformKeySpace::kDroppedCount, table, {}).value_or(""))
      .value_or(0);
}

void TransformStateStore::put(TransformKeySpace key_space, TableId table, std::string_view key,
                              std::string_view value) {
  constexpr std::size_t kBytesPerEdit = 160;
  bytes_ += (2 * (key.size() + value.size())) + kBytesPerEdit;
  edits_[shelved(key_space, table, key)] = value;
}

void TransformStateStore::stage(Store::Batch& batch) const {
  for (const auto& [key, value] : edits_) {
    if (value.empty()) {
      batch.erase(Family::kIndex, key);
    } else {
      batch.put(Family::kIndex, key, value);
    }
  }
}

void TransformStateStore::clear(Store::Batch& batch, TableId table, bool keeps_dropped_keys) {
  for (const TransformKeySpace key_space :
       {TransformKeySpace::kHeld, TransformKeySpace::kTargetKeys, TransformKeySpace::kOwners,
        TransformKeySpace::kWaiters, TransformKeySpace::kDroppedCount})
    batch.erase_prefix(Family::kIndex, shelved(key_space, table, {}));
  if (!keeps_dropped_keys)
    batch.erase_prefix(Family::kIndex, shelved(TransformKeySpace::kDropped, table, {}));
}

}  // namespace tailrace::stream

#include "stream/index/write_back.h"

#include <atomic>
#include <utility>

#include "base/error.h"
#include "base/heartbeat.h"
#include "base/text.h"
#include "model/row.h"
#include "stream/index/row_index.h"

namespace tailrace::stream {
namespace {

constexpr std::string_view kUnindexedAfterKey = "unindexed";

std::atomic<std::size_t>& buffered_by_process() {
  static std::atomic<std::size_t> bytes = 0;
  return bytes;
}

// `key` starts with the table's prefix.
std::string_view key_in_store(std::string& key, const RecentEntries::Item& item) {
  key.resize(sizeof(TableId));
  return key += item.key();
}

void put_item(Store::Batch& batch, std::string& key, const RecentEntries::Item& item) {
  if (item.value().empty()) {
    batch.erase(Family::kIndex, key_in_store(key, item));
  } else {
    batch.put(Family::kIndex, key_in_store(key, item), item.value());
  }
}

void put_item(Store::Files& files, std::string& key, const RecentEntries::Item& item) {
  files.put(key_in_store(key, item), item.value());
}

}  // namespace

WriteBack::~WriteBack() { buffered_by_process() -= entries_.bytes(); }

std::optional<Seq> WriteBack::unindexed_after() const {
  const std::optional<std::string> stored = store_.get(Family::kMeta, kUnindexedAfterKey);
  return stored ? std::optional(ByteReader(*stored).varint()) : std::nullopt;
}

// The metadata entry stays until the end, so a crash in between starts over.
void WriteBack::recover(const Catalog& catalog) {
  constexpr std::size_t kStepBytes = std::size_t{8} << 20U;
  const std::optional<Seq> after = unindexed_after();
  if (!after) return;
  RecentEntries::Changes changes;
  const Schema* schema = nullptr;
  std::string scratch;
  // The index holds rows as they were emitted, with the values that have been hidden since.
  Log(store_).each(*after, log_.head().last, [&](const Event& event) {
    if (event.label == Label::kIdentical || event.key.empty()) return;
    if (schema == nullptr || schema->id != event.schema) schema = &catalog.schema(event.schema);
    Entry entry{.form = Entry::Form::kRow, .schema = event.schema, .bytes = event.after};
    std::array<char, 16> hash{};
    if (event.label == Label::kDeleted) {
      entry = {};
    } else if (schema->fingerprints) {
      hash = fingerprint(schema->compared_part(event.after, scratch));
      entry = {
          .form = Entry::Form::kFingerprint, .schema = event.schema, .bytes = {hash.data(), hash.size()}};
    }
    changes.put(schema->table_id, event.key, entry);
    if (changes.bytes() >= kStepBytes) buffer(std::exchange(changes, {}));
    if (entries_.bytes() >= limits_.bytes) store_entries(false);
  });
  buffer(std::move(changes));
  store_entries(true);
}

void WriteBack::commit(Store::Batch& batch, RecentEntries::Changes changes, std::uint64_t event_bytes) {
  const bool is_large = changes.count() >= limits_.fewest_to_hold;
  if (entries_.empty() && (!is_large || changes.count() == 0)) {
    stage(batch, changes);
    store_.write(batch);
    return;
  }
  if (entries_.empty()) {
    buffered_after_ = log_.head().last;
    event_bytes_ = 0;
    std::string seq;
    put_varint(seq, buffered_after_);
    batch.put(Family::kMeta, kUnindexedAfterKey, seq);
  }
  const std::scoped_lock lock(entries_mutex_);
  store_.write(batch);
  buffer(std::move(changes));
  event_bytes_ += event_bytes;
  if (is_large) is_calm_ = false;
}

void WriteBack::stage(Store::Batch& batch, const RecentEntries::Changes& changes) {
  for (const auto& [table, items] : changes.tables()) {
    std::string key = RowIndex::stored_key(table, {});
    for (const RecentEntries::Item& item : items) put_item(batch, key, item);
  }
}

void WriteBack::buffer(RecentEntries::Changes changes) {
  buffered_by_process() += changes.bytes();
  entries_.add(std::move(changes));
}

void WriteBack::flush() {
  if (entries_.empty()) return;
  // A copy of the store lists its files first, and could then miss both the new ones and the metadata entry.
  std::unique_lock lock(files_mutex_, std::defer_lock);
  {
    const Heartbeat::Rest rest;
    lock.lock();
  }
  store_entries(true);
}

void WriteBack::flush_if_full() {
  constexpr std::size_t kSmallestShare = 8;
  if (event_bytes_ >= limits_.log_bytes ||
      (buffered_by_process() >= limits_.bytes && entries_.bytes() >= limits_.bytes / kSmallestShare))
    flush();
}

void WriteBack::flush_if_calm() {
  const bool was_calm = is_calm_;
  is_calm_ = true;
  if (was_calm) flush();
}

void WriteBack::flush_if_needs(Seq seq) {
  if (seq > buffered_after_) flush();
}

void WriteBack::store_entries(bool is_last) {
  constexpr std::size_t kMostBatchBytes = std::size_t{8} << 20U;  // The store makes two copies of a batch.
  Store::Batch batch(store_);
  if (entries_.count() >= limits_.fewest_for_files || entries_.bytes() >= kMostBatchBytes) {
    store_as_files();
  } else {
    for (const TableId table : entries_.tables()) {
      std::string key = RowIndex::stored_key(table, {});
      for (RecentEntries::Cursor each(entries_, table); each.item() != nullptr; each.next())
        put_item(batch, key, *each.item());
    }
  }
  if (is_last) batch.erase(Family::kMeta, kUnindexedAfterKey);
  store_.write(batch);
  const std::scoped_lock lock(entries_mutex_);
  buffered_by_process() -= std::exchange(entries_, {}).bytes();
}

// Rows past a table's last one get files of their own. Those overlap no others, and need no compaction.
void WriteBack::store_as_files() {
  Store::Files files(store_, Family::kIndex);
  for (const TableId table : entries_.tables()) {
    std::string key = RowIndex::stored_key(table, {});
    const std::string last = store_.last_key(Family::kIndex, key).value_or(key).substr(key.size());
    RecentEntries::Cursor each(entries_, table);
    for (; each.item() != nullptr && each.item()->key() <= last; each.next())
      put_item(files, key, *each.item());
    files.may_part();
    for (; each.item() != nullptr; each.next()) put_item(files, key, *each.item());
    files.may_part();
  }
  files.add_to_store();
}

RecentEntries WriteBack::copy(const std::function<void()>& freeze) const {
  const std::scoped_lock lock(entries_mutex_);
  freeze();
  return entries_;
}

void WriteBack::copy_to(const std::filesystem::path& folder) const {
  const std::scoped_lock lock(files_mutex_);
  store_.copy_to(folder);
}

}  // namespace tailrace::stream

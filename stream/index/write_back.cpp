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

// The keys of rows in the store. Those of the transforms' state come after them.
constexpr std::string_view kFirstRowKey("\0", 1);
constexpr std::string_view kRowKeysEnd = "\x10";

}  // namespace

WriteBack::WriteBack(Store& store, const Log& log, const Catalog& catalog, IndexFiles& files,
                     WriteBackLimits limits)
    : store_(store),
      log_(log),
      catalog_(catalog),
      files_(files),
      limits_(limits),
      stored_bytes_(store.stored_bytes(Family::kIndex, kFirstRowKey, kRowKeysEnd)) {}

WriteBack::~WriteBack() { buffered_by_process() -= entries_.bytes(); }

std::optional<Seq> WriteBack::unindexed_after() const {
  const std::optional<std::string> stored = store_.get(Family::kMeta, kUnindexedAfterKey);
  return stored ? std::optional(ByteReader(*stored).varint()) : std::nullopt;
}

// The metadata entry stays until the end, so a crash in between starts over.
void WriteBack::recover() {
  constexpr std::size_t kStepBytes = std::size_t{8} << 20U;
  const std::optional<Seq> after = unindexed_after();
  if (!after) return;
  RecentEntries::Changes changes;
  const Schema* schema = nullptr;
  std::string scratch;
  // The index holds rows as they were emitted, with the values that have been hidden since.
  Log(store_).each(*after, log_.head().last, [&](const Event& event) {
    if (event.label == Label::kIdentical || event.key.empty()) return;
    if (schema == nullptr || schema->id != event.schema) schema = &catalog_.schema(event.schema);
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

void WriteBack::commit(Store::Batch& batch, RecentEntries::Changes changes, std::vector<TableId> erased,
                       std::uint64_t event_bytes) {
  constexpr std::size_t kLargeBytes = std::size_t{1} << 20U;
  std::erase_if(erased, [&](TableId table) { return !files_.current()->has(table); });
  if (!erased.empty()) {
    require(entries_.empty() && changes.count() == 0);
    const std::scoped_lock lock(entries_mutex_);
    files_.erase(erased, batch);
    has_erased_ = true;
    return;
  }
  const bool is_large = changes.count() >= limits_.fewest_to_hold || changes.bytes() >= kLargeBytes;
  // The store's entries have to move before these do, and would slow every lookup until then.
  if (may_have_stored_ && is_large && changes.count() > limits_.fewest_for_files) {
    const std::unique_lock lock = lock_files();
    move_all_stored_entries();
  }
  if (entries_.empty() && (changes.count() == 0 || (!is_large && direct_bytes_ < kLargeBytes))) {
    direct_bytes_ += event_bytes;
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
    const bool is_in_files = files_.current()->has(table);
    for (const RecentEntries::Item& item : items) put_into_store(batch, table, item, is_in_files);
  }
}

// Erasing a key from the store would uncover its entry in a file, so then it gets a tombstone.
void WriteBack::put_into_store(Store::Batch& batch, TableId table, const RecentEntries::Item& item,
                               bool is_in_files) {
  key_.clear();
  put_fixed(key_, table);
  key_ += item.key();
  if (item.value().empty() && !is_in_files) {
    batch.erase(Family::kIndex, key_);
  } else {
    batch.put(Family::kIndex, key_, item.value());
    stored_bytes_ += key_.size() + item.value().size();
    may_have_stored_ = true;
  }
}

void WriteBack::buffer(RecentEntries::Changes changes) {
  buffered_by_process() += changes.bytes();
  entries_.add(std::move(changes));
}

// A copy of the store must get the very files that it records.
std::unique_lock<std::mutex> WriteBack::lock_files() const {
  const Heartbeat::Rest rest;
  return std::unique_lock(files_mutex_);
}

void WriteBack::flush() {
  if (entries_.empty()) return;
  const std::unique_lock lock = lock_files();
  store_entries(true);
}

void WriteBack::flush_to_files() {
  flush();
  const std::unique_lock lock = lock_files();
  move_all_stored_entries();
}

void WriteBack::flush_if_full() {
  constexpr std::size_t kSmallestShare = 8;
  if (event_bytes_ >= limits_.log_bytes ||
      (buffered_by_process() >= limits_.bytes && entries_.bytes() >= limits_.bytes / kSmallestShare))
    flush();
  if (stored_bytes_ >= limits_.stored_bytes) {
    const std::unique_lock lock = lock_files();
    move_stored_entries();
  }
  if (std::exchange(has_erased_, false)) files_.compact_if_due(catalog_);
}

void WriteBack::flush_if_calm() {
  const bool was_calm = is_calm_;
  is_calm_ = true;
  direct_bytes_ = 0;
  if (was_calm) flush();
  files_.compact_if_put_off(catalog_);
}

void WriteBack::flush_if_needs(Seq seq) {
  if (seq > buffered_after_) flush();
}

void WriteBack::store_entries(bool is_last) {
  constexpr std::size_t kMostBatchBytes = std::size_t{2} << 20U;
  const bool needs_file = entries_.count() >= limits_.fewest_for_files || entries_.bytes() >= kMostBatchBytes;
  Store::Batch batch(store_);
  std::shared_ptr<const SortedFile> file;
  if (needs_file) {
    move_all_stored_entries();
    file = write_file();
  } else {
    for (const TableId table : entries_.tables()) {
      const bool is_in_files = files_.current()->has(table);
      for (RecentEntries::Cursor each(entries_, table); each.item() != nullptr; each.next())
        put_into_store(batch, table, *each.item(), is_in_files);
    }
  }
  if (is_last) batch.erase(Family::kMeta, kUnindexedAfterKey);
  {
    const std::scoped_lock lock(entries_mutex_);
    files_.add(std::move(file), batch);
    buffered_by_process() -= std::exchange(entries_, {}).bytes();
  }
  if (needs_file) files_.compact_if_due(catalog_);
}

std::shared_ptr<const SortedFile> WriteBack::write_file() {
  SortedFile::Writer writer = files_.new_file();
  for (const TableId table : entries_.tables()) {
    const bool is_in_files = files_.current()->has(table);
    for (RecentEntries::Cursor each(entries_, table); each.item() != nullptr; each.next()) {
      const RecentEntries::Item& item = *each.item();
      if (is_in_files || !item.value().empty()) writer.put(table, item.key(), item.value());
    }
  }
  return files_.finish(writer);
}

void WriteBack::move_all_stored_entries() {
  while (may_have_stored_) move_stored_entries();
}

// A migrated store has all its entries there. They move in steps, each of which frees its disk space.
void WriteBack::move_stored_entries() {
  std::string limit(kRowKeysEnd);
  std::shared_ptr<const SortedFile> file;
  {
    Store::Cursor stored(store_, Family::kIndex, kFirstRowKey, limit);
    if (!stored.valid()) {
      stored_bytes_ = 0;
      may_have_stored_ = false;
      return;
    }
    SortedFile::Writer writer = files_.new_file();
    do {
      ByteReader key(stored.key());
      const auto table = key.fixed<TableId>();
      writer.put(table, key.rest(), stored.value());
      stored.next();
    } while (stored.valid() && writer.bytes() < limits_.stored_bytes);
    if (stored.valid()) limit = stored.key();
    file = files_.finish(writer);
  }
  Store::Batch batch(store_);
  batch.erase_range(Family::kIndex, kFirstRowKey, limit);
  {
    const std::scoped_lock lock(entries_mutex_);
    files_.add(std::move(file), batch);
  }
  may_have_stored_ = limit != kRowKeysEnd;
  if (!may_have_stored_) stored_bytes_ = 0;
  {
    const Heartbeat::Rest rest;
    store_.compact_range(Family::kIndex, kFirstRowKey, limit);
  }
  files_.compact_if_due(catalog_);
}

RecentEntries WriteBack::copy(const std::function<void()>& freeze) const {
  const std::scoped_lock lock(entries_mutex_);
  freeze();
  return entries_;
}

void WriteBack::copy_to(const std::filesystem::path& folder) const {
  const std::scoped_lock lock(files_mutex_);
  files_.copy_to(folder);
}

}  // namespace tailrace::stream

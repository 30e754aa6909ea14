#include "stream/rocksdb/store.h"

#include <rocksdb/convenience.h>

#include <array>

#include "stream/rocksdb/rocks.h"

namespace tailrace::stream {

// What reads see: the present, unless there is a snapshot.
struct Store::Moment {
  std::optional<rocksdb::ManagedSnapshot> snapshot;
  rocksdb::ReadOptions options;
};

Store::Store(const std::filesystem::path& folder, Access access)
    : rocks_(std::make_shared<Rocks>(folder, access)), moment_(std::make_unique<Moment>()) {}

Store::Store(Frozen frozen)
    : migrate_(frozen.live.migrate_), rocks_(frozen.live.rocks_), moment_(std::make_unique<Moment>()) {
  moment_->options.snapshot = moment_->snapshot.emplace(&rocks_->db()).snapshot();
}

Store::~Store() = default;

const std::filesystem::path& Store::folder() const { return rocks_->folder(); }

void Store::copy_to(const std::filesystem::path& folder) const { rocks_->copy_to(folder); }

std::optional<std::string> Store::get(Family family, std::string_view key) const {
  std::optional<std::string> value = get_stored(family, key);
  if (value && family == Family::kMeta && migrate_ != nullptr) value = migrated(key, *value);
  return value;
}

std::string Store::migrated(std::string_view key, std::string_view value) const {
  return migrate_(key, value,
                  [&](std::string_view other) { return get_stored(Family::kMeta, other).value_or(""); });
}

std::optional<std::string> Store::get_stored(Family family, std::string_view key) const {
  std::string value;
  const rocksdb::Status status = rocks_->db().Get(moment_->options, rocks_->handle(family), key, &value);
  if (status.IsNotFound()) return std::nullopt;
  rocks_->check(status);
  return value;
}

void Store::get_sorted(Family family, std::span<const std::string_view> keys, const Found& found) const {
  constexpr std::size_t kGroup = 32;  // RocksDB's own batch size.
  rocksdb::ReadOptions options = moment_->options;
  options.fill_cache = false;  // A row is rewritten right after it is read.
  std::array<rocksdb::Slice, kGroup> slices;
  std::array<rocksdb::PinnableSlice, kGroup> values;
  std::array<rocksdb::Status, kGroup> statuses;
  for (std::size_t first = 0; first < keys.size(); first += kGroup) {
    const std::size_t count = std::min(kGroup, keys.size() - first);
    std::ranges::copy(keys.subspan(first, count), slices.begin());
    rocks_->db().MultiGet(options, rocks_->handle(family), count, slices.data(), values.data(),
                          statuses.data(), true);
    for (std::size_t i = 0; i < count; ++i) {
      if (statuses[i].IsNotFound()) continue;
      rocks_->check(statuses[i]);
      if (!found(first + i, values[i].ToStringView())) return;
      values[i].Reset();
    }
  }
}

Store::Cursor Store::with_prefix(Family family, std::string_view prefix) const {
  return {*this, family, prefix, prefix_end(prefix)};
}

std::optional<std::string> Store::last_key(Family family, const std::string& prefix) const {
  const std::string end = prefix_end(prefix);
  const rocksdb::Slice lower(prefix);
  const rocksdb::Slice upper(end);
  rocksdb::ReadOptions options = moment_->options;
  options.iterate_lower_bound = &lower;
  options.iterate_upper_bound = &upper;
  options.max_skippable_internal_keys = 1000;
  const std::unique_ptr<rocksdb::Iterator> iterator(
      rocks_->db().NewIterator(options, rocks_->handle(family)));
  iterator->SeekToLast();
  if (iterator->status().IsIncomplete()) return std::nullopt;
  rocks_->check(iterator->status());
  return iterator->Valid() ? iterator->key().ToString() : prefix;
}

std::uint64_t Store::stored_bytes(Family family, std::string_view first, std::string_view limit) const {
  const rocksdb::Range range(first, limit);
  std::uint64_t bytes = 0;
  rocks_->check(rocks_->db().GetApproximateSizes(rocks_->handle(family), &range, 1, &bytes));
  return bytes;
}

bool Store::is_compacting() const {
  using Properties = rocksdb::DB::Properties;
  const auto has = [&](const std::string& property) {
    std::uint64_t count = 0;
    return rocks_->db().GetAggregatedIntProperty(property, &count) && count > 0;
  };
  return (has(Properties::kCompactionPending) || has(Properties::kNumRunningCompactions)) &&
         !has(Properties::kBackgroundErrors);
}

struct Store::Batch::Changes {
  rocksdb::WriteBatch batch;
};

void Store::write(Batch& batch) { rocks_->write(batch.changes_->batch); }

void Store::write(Family family, std::string_view key, std::string_view value) {
  Batch batch(*this);
  batch.put(family, key, value);
  write(batch);
}

void Store::write_unsynced(Batch& batch) { rocks_->write_unsynced(batch.changes_->batch); }

void Store::drop_old_values() { rocks_->compact(); }

void Store::compact_range(Family family, std::string_view first, std::string_view last) {
  rocks_->compact(family, first, last);
}

// A failure leaves the setting as it was, which does no harm.
void Store::set_compressed(Family family, bool is_compressed) {
  rocks_->db()
      .SetOptions(rocks_->handle(family),
                  {{"compression", is_compressed ? "kLZ4Compression" : "kNoCompression"}})
      .PermitUncheckedError();
}

void Store::drop_files_below(Family family, std::string_view limit) {
  const rocksdb::Slice end(limit);
  rocks_->check(rocksdb::DeleteFilesInRange(&rocks_->db(), rocks_->handle(family), nullptr, &end, false));
}

Store::Batch::Batch(const Store& store) : store_(store), changes_(std::make_unique<Changes>()) {}

Store::Batch::~Batch() = default;

void Store::Batch::put(Family family, std::string_view key, std::string_view value) {
  store_.rocks_->check(changes_->batch.Put(store_.rocks_->handle(family), key, value));
}

void Store::Batch::erase(Family family, std::string_view key) {
  store_.rocks_->check(changes_->batch.Delete(store_.rocks_->handle(family), key));
}

void Store::Batch::erase_prefix(Family family, std::string_view prefix) {
  // Each range tombstone slows later reads, so a few keys are erased one by one.
  constexpr int kMostSingleErases = 1000;
  Cursor cursor = store_.with_prefix(family, prefix);
  for (int erased = 0; cursor.valid() && erased < kMostSingleErases; ++erased, cursor.next()) {
    erase(family, cursor.key());
  }
  if (cursor.valid()) erase_range(family, prefix, prefix_end(prefix));
}

void Store::Batch::erase_range(Family family, std::string_view first, std::string_view limit) {
  store_.rocks_->check(changes_->batch.DeleteRange(store_.rocks_->handle(family), first, limit));
}

void Store::Batch::reserve(std::size_t more_bytes) {
  std::string larger;
  larger.reserve(bytes() + more_bytes);
  larger += changes_->batch.Data();
  changes_->batch = rocksdb::WriteBatch(std::move(larger));
}

std::size_t Store::Batch::bytes() const { return changes_->batch.GetDataSize(); }

struct Store::Cursor::Position {
  const Rocks* rocks = nullptr;
  std::string limit;
  rocksdb::Slice limit_slice;
  std::unique_ptr<rocksdb::Iterator> iterator;
  const Store* migrating_store = nullptr;  // Set if values are read through its migration.
  std::string migrated_value;
};

Store::Cursor::Cursor(const Store& store, Family family, std::string_view first, std::string limit)
    : position_(std::make_unique<Position>()) {
  position_->rocks = store.rocks_.get();
  if (family == Family::kMeta && store.migrate_ != nullptr) position_->migrating_store = &store;
  position_->limit = std::move(limit);
  position_->limit_slice = position_->limit;
  rocksdb::ReadOptions options = store.moment_->options;
  options.fill_cache = false;
  options.iterate_upper_bound = &position_->limit_slice;
  position_->iterator.reset(store.rocks_->db().NewIterator(options, store.rocks_->handle(family)));
  seek(first);
}

Store::Cursor::~Cursor() = default;

bool Store::Cursor::valid() const {
  if (position_->iterator->Valid()) return true;
  position_->rocks->check(position_->iterator->status());
  return false;
}

std::string_view Store::Cursor::key() const { return position_->iterator->key().ToStringView(); }

std::string_view Store::Cursor::value() const {
  const std::string_view stored = position_->iterator->value().ToStringView();
  if (position_->migrating_store == nullptr) return stored;
  return position_->migrated_value = position_->migrating_store->migrated(key(), stored);
}

void Store::Cursor::next() { position_->iterator->Next(); }
void Store::Cursor::seek(std::string_view key) { position_->iterator->Seek(key); }

std::string prefix_end(std::string_view prefix) {
  std::string end(prefix.substr(0, prefix.find_last_not_of('\xff') + 1));
  require(!end.empty());
  end.back() = static_cast<char>(static_cast<unsigned char>(end.back()) + 1);
  return end;
}

}  // namespace tailrace::stream

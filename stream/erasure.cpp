#include <algorithm>

#include "base/error.h"
#include "model/report.h"
#include "stream/catalog/redactor.h"
#include "stream/checkpoint.h"
#include "stream/stream.h"

// Takes the values of some columns out of the store's files. Each write replaces records by ones that read
// the same but for those values, so a kill at any point leaves a whole stream, and doing it again ends the
// job.
namespace tailrace::stream {
namespace {

// Writes as it grows.
class RollingBatch {
 public:
  explicit RollingBatch(Store& store) : store_(store), batch_(std::make_unique<Store::Batch>(store)) {}

  Store::Batch& get() { return *batch_; }
  [[nodiscard]] bool is_full() const { return batch_->bytes() >= std::size_t{4} << 20U; }
  void write() {
    store_.write(*batch_);
    batch_ = std::make_unique<Store::Batch>(store_);
  }

 private:
  Store& store_;
  std::unique_ptr<Store::Batch> batch_;
};

// Returns whether the index has keys that show one of the columns.
bool erase_from_index(IndexFiles& files, TableId table, Redactor& redactor) {
  bool has_hidden_keys = false;
  std::string edited;
  files.rewrite([&](TableId each, std::string_view stored) -> std::string_view {
    if (each != table) return stored;
    const Entry entry = Entry::decode(stored);
    if (redactor.hides_key(entry.schema)) has_hidden_keys = true;
    edited.clear();
    redactor.entry(entry).encode(edited);
    return edited;
  });
  return has_hidden_keys;
}

// The same for the rows that a transform holds back.
bool erase_from_held_rows(Store& store, TableId table, Redactor& redactor) {
  bool has_hidden_keys = false;
  RollingBatch batch(store);
  TransformStateStore(store).each(
      TransformKeySpace::kHeld, table, {}, [&](std::string_view key, std::string_view stored) {
        const HeldRow held = HeldRow::decode(stored);
        if (redactor.hides_key(held.schema)) has_hidden_keys = true;
        TransformStateStore edit(store);
        edit.put(TransformKeySpace::kHeld, table, key, redactor.held_row(held).encode());
        edit.stage(batch.get());
        if (batch.is_full()) batch.write();
        return true;
      });
  // The digest of a dropped version would let its values be guessed.
  const TransformStateStore transform_state(store);
  transform_state.each(TransformKeySpace::kDropped, table, {}, [&](std::string_view key, std::string_view) {
    TransformStateStore edit(store);
    edit.put(TransformKeySpace::kDropped, table, key,
             transform_state.get(TransformKeySpace::kHeld, table, key) ? "-" : "");
    edit.stage(batch.get());
    if (batch.is_full()) batch.write();
    return true;
  });
  batch.write();
  return has_hidden_keys;
}

}  // namespace

void Log::rewrite(const std::function<Segment(Segment)>& edit) {
  cache_.drop_through(UINT64_MAX);
  RollingBatch batch(store_);
  Head next = head();
  const auto write = [&] {
    stage(batch.get(), next);
    batch.write();
    publish(next);
  };
  for (Store::Cursor cursor(store_, Family::kLog, {}, segment_key(next.last + 1)); cursor.valid();
       cursor.next()) {
    // Trimming leaves segments in the files that they share with later ones.
    if (ByteReader(cursor.key()).fixed<Seq>() <= next.trimmed) {
      batch.get().erase(Family::kLog, cursor.key());
    } else if (const Segment edited = edit(Segment(std::string(cursor.value())));
               edited.encoded() != cursor.value()) {
      batch.get().put(Family::kLog, cursor.key(), edited.encoded());
      next.bytes = next.bytes + edited.bytes() - cursor.value().size();
    }
    if (batch.is_full()) write();
  }
  write();
}

void Stream::erase_columns(TableId table, const std::vector<HiddenColumn>& columns) {
  spool_.drop_unsealed();
  if (spool_.progress()) {
    throw Error(Fault::kTransient, "a large transaction is still being stored",
                "let `tailrace run` finish it, and try again");
  }
  write_back_.flush_to_files();
  Redactor redactor(catalog_, table, columns);
  const bool has_hidden_keys = erase_from_index(files_, table, redactor);
  const bool holds_hidden_keys = erase_from_held_rows(store_, table, redactor);
  const SchemaPtr newest = catalog_.newest(catalog_.schema(table).name);
  Checkpoint checkpoint(*this, wall_clock());
  TableState& state = checkpoint.table(table);
  if (has_hidden_keys || holds_hidden_keys) {
    TransformStateStore::clear(checkpoint.batch(), table);
    state.held_rows = 0;
  }
  if (has_hidden_keys) {
    checkpoint.erase_entries(table);
    state.reset_rows += state.rows();
    state.is_complete = false;
  }
  // If the table is captured again, the index must not stand in for what it has lost.
  if (has_hidden_keys || holds_hidden_keys || redactor.hides_any(newest->id)) state.missed_rows = true;
  checkpoint.commit(false);
  if (has_hidden_keys) files_.rewrite();
  log_.rewrite([&](Segment segment) { return redactor.segment(std::move(segment)); });
  store_.drop_old_values();
}

}  // namespace tailrace::stream

#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "model/event.h"
#include "stream/catalog/catalog.h"
#include "stream/catalog/hidden_columns.h"
#include "stream/index/row_index.h"
#include "stream/index/transform_state.h"
#include "stream/index/write_back.h"
#include "stream/log/log.h"
#include "stream/log/spool.h"
#include "stream/rocksdb/store.h"

namespace tailrace::stream {

// How an offset that was kept elsewhere relates to this stream.
enum class OffsetRelation : std::uint8_t {
  kOurs,
  kForeign,  // Another state folder made it.
  kAhead,    // It names events that this folder never had: the folder was restored from a backup.
};

// Everything that is stored for one source. Each part says which threads may use it.
class Stream {
 public:
  // Opening for writing creates the folder if need be, and starts a new epoch. `migrate` is needed
  // for a folder of an earlier format.
  Stream(const std::filesystem::path& folder, Access access, WriteBackLimits limits = {},
         MigrateRecord migrate = nullptr);

  [[nodiscard]] Catalog& catalog() { return catalog_; }
  [[nodiscard]] const Catalog& catalog() const { return catalog_; }
  [[nodiscard]] HiddenColumns& hidden() { return hidden_; }
  [[nodiscard]] const HiddenColumns& hidden() const { return hidden_; }
  [[nodiscard]] Log& log() { return log_; }
  [[nodiscard]] const Log& log() const { return log_; }
  [[nodiscard]] Spool& spool() { return spool_; }

  // These two are for the thread that checkpoints. Others take a Snapshot.
  [[nodiscard]] const RowIndex& index() const { return index_; }
  [[nodiscard]] WriteBack& write_back() { return write_back_; }

  // In a stream that is open for reading: the event as of which the index has its rows.
  [[nodiscard]] Seq indexed_to() const { return write_back_.unindexed_after().value_or(log_.head().last); }

  // Any thread may call the rest.
  [[nodiscard]] const std::string& id() const { return id_; }
  [[nodiscard]] StreamOffset offset(Seq seq) const { return {.stream = id_, .epoch = epoch_, .seq = seq}; }
  [[nodiscard]] TransformStateStore transform_state() const { return TransformStateStore(store_); }
  [[nodiscard]] OffsetRelation judge(const StreamOffset& offset) const;

  // Metadata entries are small named values that other stages keep here. What metadata() returns is durable.
  [[nodiscard]] std::optional<std::string> metadata(std::string_view name) const;
  void save_metadata(std::string_view name, std::string_view value);
  // All or none. An empty value removes the metadata entry.
  void save_metadata(const std::map<std::string, std::string>& entries);
  // Visits the metadata entries whose names start with `prefix`, in order and without it, until `visit`
  // returns false.
  void each_metadata(std::string_view prefix,
                     const std::function<bool(std::string_view name, std::string_view value)>& visit) const;

  // Closing the stream would cancel them, and short runs might never finish one.
  void await_compactions(const std::stop_token& stop) const;

  // Takes the values that these columns show out of the log, the row index and the held rows, and then out of
  // every file, along with whatever else was overwritten or erased. A column that is not hidden is given by
  // its id alone. If one is in the index's key, the table's rows are forgotten. Nothing else may use the
  // stream meanwhile. It can be repeated, as after a kill.
  void erase_columns(TableId table, const std::vector<HiddenColumn>& columns);

  // Makes a stream in the new `folder`, as of the last checkpoint.
  void copy_to(const std::filesystem::path& folder) const { write_back_.copy_to(folder); }

 private:
  friend class Checkpoint;
  friend class Snapshot;
  void begin_epoch();

  Store store_;
  Catalog catalog_;
  HiddenColumns hidden_;
  Log log_;
  IndexFiles files_;
  WriteBack write_back_;
  RowIndex index_;
  Spool spool_;
  std::string id_;
  std::string epoch_;
};

}  // namespace tailrace::stream

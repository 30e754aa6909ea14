#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>

#include "db/roles/writing.h"

namespace tailrace::db {

// Rows that are yet to be written to one target, at most one for each key. They spill to disk, and do not
// outlast the process. Until the first is added, no call costs anything.
class WaitingRows {
 public:
  struct Row {
    std::string key;
    std::string row;
    std::optional<std::string> own;  // The values of the target's other columns, if it had the row.
  };

  explicit WaitingRows(std::stop_token stop);
  ~WaitingRows();

  [[nodiscard]] bool empty() const;

  // Their keys must not be here.
  void add(SchemaId version, std::span<const Change> changes);
  void remove(std::span<const Change> changes);
  void clear();
  // As TableWriter::stamp: where a key begins with that of a change, a last value that is NULL is replaced.
  void stamp(std::span<const Change> changes);
  void save_own(std::span<const Row> rows);

  // In the order of the keys, and in batches of bounded size. `visit` may change, add or remove their rows.
  void each_batch(SchemaId version, const std::function<void(std::span<Row>)>& visit);

 private:
  struct Store;  // A scratch database, in sqlite/waiting_rows.cpp.

  std::stop_token stop_;
  std::unique_ptr<Store> store_;
};

}  // namespace tailrace::db

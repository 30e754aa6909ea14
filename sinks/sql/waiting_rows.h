#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>

#include "db/sqlite/database.h"

namespace tailrace::sinks {

// Rows that are yet to be written to one target, at most one for each key. They spill to disk, and do not
// outlast the process. Until the first is added, no call costs anything.
class WaitingRows {
 public:
  struct Row {
    std::string key;
    std::string row;
    std::optional<std::string> own;  // The values of the target's other columns, if it had the row.
  };

  explicit WaitingRows(std::stop_token stop) : stop_(std::move(stop)) {}

  [[nodiscard]] bool empty() const;

  // Their keys must not be here.
  void add(SchemaId version, std::span<const db::Change> changes);
  void remove(std::span<const db::Change> changes);
  void clear();
  // As TableWriter::stamp: where a key begins with that of a change, a last value that is NULL is replaced.
  void stamp(std::span<const db::Change> changes);
  void save_own(std::span<const Row> rows);

  // In the order of the keys, and in batches of bounded size. `visit` may change, add or remove their rows.
  void each_batch(SchemaId version, const std::function<void(std::span<Row>)>& visit);

 private:
  std::stop_token stop_;
  std::unique_ptr<db::sqlite::Sqlite> store_;
};

}  // namespace tailrace::sinks

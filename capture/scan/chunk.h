#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/error.h"
#include "model/report.h"

namespace tailrace::capture {

// The rows of one read of the scanner, held until the log has caught up with them.
class Chunk {
 public:
  void add(std::string_view key, std::string_view row);

  // The log has reported this key since the chunk was read, and its word counts. No add() may follow.
  void leave_out(std::string_view key);

  [[nodiscard]] std::size_t rows() const { return rows_.size(); }
  [[nodiscard]] std::size_t bytes() const { return bytes_.size(); }
  [[nodiscard]] std::string_view last_key() const { return key(rows_.back()); }

  void report(SchemaId schema, ReportBatch& batch) const;

 private:
  struct Row {
    std::size_t start = 0;
    std::size_t key_bytes = 0;
    std::size_t row_bytes = 0;
    bool left_out = false;
  };

  [[nodiscard]] std::string_view key(const Row& row) const {
    return std::string_view(bytes_).substr(row.start, row.key_bytes);
  }

  std::string bytes_;
  std::vector<Row> rows_;
  std::unordered_map<std::string_view, Row*> by_key_;  // Built when it is first needed.
};

// The chunk that is waiting for the log, if there is one. It hears of every key that the log reports.
class PendingChunk {
 public:
  void hold(const Schema& schema, Chunk& chunk) {
    require(chunk_ == nullptr);  // The earlier chunk would miss the log's keys, and take them back in time.
    schema_ = schema.id;
    chunk_ = &chunk;
  }
  // Returns false if the chunk was dropped meanwhile.
  bool release() {
    const bool was_waiting = chunk_ != nullptr;
    chunk_ = nullptr;
    return was_waiting;
  }

  void touch(const Schema& schema, std::string_view key) {
    if (chunk_ != nullptr && schema.id == schema_) chunk_->leave_out(key);
  }
  // The same for each row of `batch`, and its truncations.
  void hear(const ReportBatch& batch);
  void drop_if_of(const Schema& schema) {
    if (schema.id == schema_) release();
  }

 private:
  SchemaId schema_ = 0;
  Chunk* chunk_ = nullptr;
};

}  // namespace tailrace::capture

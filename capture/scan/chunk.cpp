#include "capture/scan/chunk.h"

namespace tailrace::capture {

void Chunk::add(std::string_view key, std::string_view row) {
  require(by_key_.empty());  // It points into the two buffers that grow here.
  rows_.push_back({.start = bytes_.size(), .key_bytes = key.size(), .row_bytes = row.size()});
  bytes_.append(key).append(row);
}

void Chunk::leave_out(std::string_view key) {
  if (by_key_.empty()) {
    by_key_.reserve(rows_.size());
    for (Row& row : rows_) by_key_[this->key(row)] = &row;
  }
  if (const auto found = by_key_.find(key); found != by_key_.end()) found->second->left_out = true;
}

void Chunk::report(SchemaId schema, ReportBatch& batch) const {
  for (const Row& row : rows_) {
    if (!row.left_out)
      batch.row(schema, key(row), std::string_view(bytes_).substr(row.start + row.key_bytes, row.row_bytes));
  }
}

void PendingChunk::hear(const ReportBatch& batch) {
  if (chunk_ == nullptr) return;
  for (const Report& report : Reports::decode(batch.bytes()).items) {
    if (report.schema != schema_) continue;
    if (report.is_table_wide()) {
      release();
      return;
    }
    chunk_->leave_out(report.key);
    if (!report.old_key.empty()) chunk_->leave_out(report.old_key);
  }
}

}  // namespace tailrace::capture

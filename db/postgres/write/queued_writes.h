#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "db/postgres/pipeline.h"
#include "db/postgres/write/foreign_keys.h"
#include "db/postgres/write/write_plan.h"

namespace tailrace::db::postgres {

// The writes of a TableWriter while its connection queues them. Where the awaited way looks at a result to
// choose its next statement, this way states the result that it expects. It borrows its arguments.
class QueuedWrites {
 public:
  QueuedWrites(Postgres& database, std::uint32_t table_id, WritePlan& plan, const ForeignKeys& foreign_keys);

  void clear();
  // `keys` are the arrays of the key's columns.
  void remove(const std::vector<std::string>& keys);
  void upsert(std::span<const Change> changes, bool probably_new);
  void stamp(std::span<const Change> changes, const std::string& sql);

  // Whether COPY, which cannot be queued, saves more on these new rows than its round trips cost.
  [[nodiscard]] bool is_worth_copying(std::span<const Change> changes) const;
  // Whether the table has no key, or none yet. Rows are then only inserted.
  [[nodiscard]] bool only_inserts() const;
  // Comes for all rows that are probably new, however they are written.
  void count_new_rows(std::size_t rows) { new_rows_ += rows; }

 private:
  void upsert_some(std::span<const Change> changes, bool probably_new);
  void queue_upsert(const std::vector<std::string>& columns, std::size_t rows);
  void queue(const std::string& sql, std::span<const std::string> columns, QueueOptions options = {});
  void queue_variant(const std::string& sql, std::span<const std::string> columns, QueueOptions options = {});
  [[nodiscard]] std::uint64_t plan_period() const;

  Postgres& database_;
  Pipeline& pipeline_;
  std::uint32_t table_id_;
  WritePlan& plan_;
  const ForeignKeys& foreign_keys_;
  std::uint64_t& new_rows_;  // Of all the table's writers.
  // For counting on every row being written by the first statement, which fails if some are missing.
  std::shared_ptr<Backoff> row_counts_ = std::make_shared<Backoff>(8, 4096);
  std::set<std::string> prepared_variants_;  // In this period.
  std::uint64_t variants_period_ = 0;
};

}  // namespace tailrace::db::postgres

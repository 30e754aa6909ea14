#pragma once

#include <map>
#include <memory>

#include "capture/batch_builder.h"
#include "stream/index/snapshot.h"
#include "transform/transform_plan.h"

// Completes the rows of transformed tables in which a log has left out a value that an expression reads, as
// PostgreSQL does with an unchanged TOAST value.
namespace tailrace::capture {

// Finds the row that was last reported under a key: in the batch that is being made, or else in the row
// index.
class PreviousRows {
 public:
  // `is_spilled` says that earlier parts of the batch's transaction are in neither.
  PreviousRows(const stream::Stream& stream, BatchConsumer& consumer, const ReportBatch& batch,
               bool is_spilled)
      : stream_(stream), consumer_(consumer), batch_(batch), is_spilled_(is_spilled) {}

  // In `version`, with Kind::kUnchanged for each value that is not known.
  std::string find(const Schema& version, std::string_view key);
  // The batch has been spilled, and begins anew.
  void forget();

 private:
  struct Row {
    SchemaId schema = 0;
    std::string bytes;  // Empty if it is gone, or was held back.
  };

  void read_batch();
  Row indexed(const Schema& version, std::string_view key);
  [[nodiscard]] std::string in_version(const Row& row, const Schema& version, bool is_indexed) const;

  const stream::Stream& stream_;
  BatchConsumer& consumer_;
  const ReportBatch& batch_;
  bool is_spilled_;
  std::size_t read_bytes_ = 0;
  // Oldest first, from the last that was complete.
  std::map<std::pair<TableId, std::string>, std::vector<Row>> reported_;
  std::unique_ptr<stream::Snapshot> snapshot_;
};

// One such row. It borrows its arguments.
class PartialRow {
 public:
  // `outputs` is empty, or has the position in the transform's output of each column of `version`.
  PartialRow(const transform::TransformPlan& transform, const Schema& version,
             const std::vector<std::size_t>& outputs, std::string_view row);

  void fill_from_previous(std::string_view previous);
  // Whether all is known that its checks read, and each output is either known or the same as before.
  [[nodiscard]] bool can_be_evaluated() const;
  // NULL for what `present` lacks.
  void fill_from_source(std::string_view present);

  [[nodiscard]] std::string input() const;
  // Takes the transform's output for input().
  [[nodiscard]] std::string complete(std::string_view output) const;

 private:
  [[nodiscard]] std::set<std::size_t> unknown_slots() const;

  const transform::TransformPlan& transform_;
  const Schema& version_;
  const std::vector<std::size_t>& outputs_;
  std::vector<std::string> cells_;
  std::set<std::size_t> unchanged_slots_;
  std::map<std::size_t, std::string> previous_;  // The known cells, by their position in the output.
};

}  // namespace tailrace::capture

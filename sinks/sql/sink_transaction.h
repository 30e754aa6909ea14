#pragma once

#include <optional>
#include <string>
#include <vector>

#include "db/offset_table.h"
#include "sinks/sql/step_pipeline.h"

namespace tailrace::sinks {

// The transactions of a SQL sink. Where the engine can queue statements, each takes two round trips.
//
// The first begins it, writes the rows and moves the offset. The second stores the metadata and commits. So
// COMMIT is sent only when every result has been checked, and only while we hold the lock on the offset's
// row, for which the next process waits before it reads anything.
class SinkTransaction {
 public:
  // It borrows both. `offset_row` is null for a sink that has no offset.
  SinkTransaction(db::Database& database, db::OffsetRow* offset_row);

  // The offset that is committed.
  [[nodiscard]] const StreamOffset& offset() const { return offset_; }
  void start_at(const StreamOffset& offset) { offset_ = offset; }

  // Does nothing inside a transaction. The following need one.
  void begin();
  // Runs a statement whose result does not matter, perhaps later.
  void send(const std::string& sql);
  // As WriteSteps::run(). `likely_end` is the offset that will probably be committed.
  void write(const WriteSteps& steps, const std::optional<StreamOffset>& likely_end);
  // As WriteSteps::try_step(), for all steps.
  [[nodiscard]] std::optional<Error> try_write(const WriteSteps& steps, bool names_row);
  // Throws a transient fault if another process has moved the offset.
  void commit(const StreamOffset& offset, const std::vector<std::string>& last_statements);
  void roll_back();

 private:
  void move_offset(const StreamOffset& offset);

  db::Database& database_;
  db::Pipelining* pipeline_;  // Null if the engine awaits each statement.
  db::OffsetRow* offset_row_;
  StepPipeline steps_;
  StreamOffset offset_;
  std::optional<StreamOffset> moved_to_;  // In this transaction, which therefore has the lock.
  bool is_open_ = false;
};

}  // namespace tailrace::sinks

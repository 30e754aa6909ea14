#include "sinks/sql/sink_transaction.h"

namespace tailrace::sinks {

SinkTransaction::SinkTransaction(db::Database& database, db::OffsetRow* offset_row)
    : database_(database),
      pipeline_(dynamic_cast<db::Pipelining*>(&database)),
      offset_row_(offset_row),
      steps_(pipeline_) {}

void SinkTransaction::begin() {
  if (is_open_) return;
  is_open_ = true;
  pipeline_ != nullptr ? pipeline_->queue_begin() : database_.begin();
}

void SinkTransaction::send(const std::string& sql) {
  if (pipeline_ != nullptr) {
    pipeline_->queue(sql, std::nullopt);
  } else {
    database_.execute(sql);
  }
}

// If the offset does not move here, commit() tries again and says why.
void SinkTransaction::write(const WriteSteps& steps, const std::optional<StreamOffset>& likely_end) {
  std::function<void()> move;
  if (likely_end && offset_row_ != nullptr && !moved_to_)
    move = [this, sql = offset_row_->moving(offset_, *likely_end)] { pipeline_->queue(sql, 1); };
  const auto run_awaited = [&](std::size_t index) {
    steps.run_step(database_, index);
    return true;
  };
  if (steps_.run(steps.steps(), run_awaited, move)) moved_to_ = likely_end;
}

std::optional<Error> SinkTransaction::try_write(const WriteSteps& steps, bool names_row) {
  std::optional<Error> rejection;
  const auto run_awaited = [&](std::size_t index) {
    rejection = steps.try_step(database_, index, names_row);
    return !rejection;
  };
  steps_.run(steps.steps(), run_awaited, nullptr);
  return rejection;
}

void SinkTransaction::commit(const StreamOffset& offset, const std::vector<std::string>& last_statements) {
  try {
    if (offset_row_ != nullptr) move_offset(offset);
    for (const std::string& sql : last_statements) send(sql);
    if (pipeline_ != nullptr) {
      pipeline_->queue_commit();
      pipeline_->await();
    } else {
      database_.commit();
    }
  } catch (const db::PipelineFailure& failure) {
    const std::optional<Error>& error = failure.statements().front().error;
    throw error ? Error(*error) : offset_row_->moved_by_another();
  }
  is_open_ = false;
  moved_to_.reset();
  offset_ = offset;
}

void SinkTransaction::move_offset(const StreamOffset& offset) {
  if (moved_to_) {
    if (*moved_to_ != offset) send(offset_row_->moving(*moved_to_, offset));
  } else if (pipeline_ != nullptr) {
    pipeline_->queue(offset_row_->moving(offset_, offset), 1);
    pipeline_->await();
  } else {
    offset_row_->move(offset_, offset);
  }
}

void SinkTransaction::roll_back() {
  database_.rollback();
  is_open_ = false;
  moved_to_.reset();
}

}  // namespace tailrace::sinks

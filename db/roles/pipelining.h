#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/error.h"

namespace tailrace::db {

// Some queued statements did not do what was expected of them. Others may have run, also later ones, so the
// caller must roll back, at least to a savepoint. The queue is empty, and the connection can be used.
//
// It counts as transient, so that code which handles rejected rows lets it pass.
class PipelineFailure : public Error {
 public:
  struct Statement {
    std::uint64_t position = 0;    // What Pipelining::position() returned just before it was queued.
    std::optional<Error> error;    // The server's. Without one, the statement had an unexpected result.
    bool may_queue_again = false;  // Its writer has learnt from this, and would now queue other statements.
  };

  // There is at least one, and they are in order.
  explicit PipelineFailure(std::vector<Statement> statements)
      : Error(Fault::kTransient, "a statement that was sent ahead has failed"),
        statements_(std::move(statements)) {}

  [[nodiscard]] const std::vector<Statement>& statements() const { return statements_; }

 private:
  std::vector<Statement> statements_;
};

// Sends statements without waiting for their results, so that any number of them take one round trip. They
// run in order, and none runs after one that the server refuses.
//
// Any call of the connection that needs an answer awaits the queue first, and so may throw PipelineFailure,
// as may a call that queues. Database::rollback() ignores such failures. A lost connection throws its usual
// error.
class Pipelining {
 public:
  virtual ~Pipelining() = default;

  // While this is on, the connection's TableWriters may queue their statements and return. They queue what
  // works in the usual case, with a check of each result. A write that has failed is rolled back and made
  // again with this off, so it need not tell a collision from a rejection, or name a column.
  void set_queues_writes(bool queues) { queues_writes_ = queues; }
  [[nodiscard]] bool queues_writes() const { return queues_writes_; }

  // One statement, which fails unless it matches that many `rows`. That does not stop those after it.
  virtual void queue(const std::string& sql, std::optional<std::uint64_t> rows) = 0;
  virtual void queue_begin() = 0;
  // The caller has awaited every statement whose result has a check.
  virtual void queue_commit() = 0;
  // It grows with each statement that is queued, and never goes back.
  [[nodiscard]] virtual std::uint64_t position() const = 0;
  // Waits for all that is queued. It costs nothing if nothing is.
  virtual void await() = 0;

 private:
  bool queues_writes_ = false;
};

}  // namespace tailrace::db

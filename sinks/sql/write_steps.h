#pragma once

#include <functional>
#include <memory_resource>
#include <optional>
#include <span>
#include <vector>

#include "db/database.h"
#include "sinks/replaced_values.h"

namespace tailrace::sinks {

// The calls of writers that one write to a SQL sink takes.
class WriteSteps {
 public:
  using Changes = std::span<const db::Change>;

  struct Step {
    const Schema* schema = nullptr;  // The source's, for messages.
    db::TableWriter* writer = nullptr;
    std::vector<db::Change> changes;
    std::function<void(Changes)> write;
  };

  // Leaves out one without changes.
  void add(Step step);
  // For bytes that must last as long as the steps.
  std::pmr::memory_resource& arena() { return arena_; }
  // The values that the steps write in place of others.
  ReplacedValues& replaced() { return replaced_; }

  [[nodiscard]] std::span<const Step> steps() const { return steps_; }

  // Inside the caller's transaction. The error for a rejected row names it, and the transaction is then over.
  void run(db::Database& database) const;
  // The same for one step, after those before it.
  void run_step(db::Database& database, std::size_t index) const;
  // The same, but the transaction can be rolled back to a savepoint after the error, which is returned. With
  // `names_row`, it names the row.
  [[nodiscard]] std::optional<Error> try_step(db::Database& database, std::size_t index,
                                              bool names_row) const;

 private:
  std::vector<Step> steps_;
  ReplacedValues replaced_;
  std::pmr::monotonic_buffer_resource arena_;
};

// Writes the changes up to the first that is rejected, and returns the error that names it. The caller must
// then roll back, at least to a savepoint.
[[nodiscard]] std::optional<Error> run_until_rejected(db::Database& database, const WriteSteps::Step& step);

}  // namespace tailrace::sinks

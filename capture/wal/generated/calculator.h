#pragma once

#include <functional>
#include <string>
#include <unordered_map>
#include <vector>

#include "capture/wal/generated/computed_column.h"
#include "capture/wal/tuple.h"

namespace tailrace::capture::wal {

// A cell that owns its data.
struct OwnedCell {
  Cell::Form form = Cell::Form::kUnknown;
  std::string data;

  [[nodiscard]] Cell view() const { return {form, data}; }
};

// Has the server compute one generated column for logged rows. The expression is immutable, so its values
// can be computed ahead for the rows that are still to be decoded, and looked up by their inputs.
class Calculator {
 public:
  // Calls its argument with each tuple that is still to come, for as long as that returns true.
  using Upcoming = std::function<void(const std::function<bool(const Tuple&)>&)>;

  // `is_binary` says whether the log sends values so.
  Calculator(const SourceContext& context, ComputedColumn column, bool is_binary)
      : context_(&context), column_(std::move(column)), is_binary_(is_binary) {}

  [[nodiscard]] const ComputedColumn& column() const { return column_; }

  // The tuple must have every input. The value is unknown if the server cannot run the expression. It is
  // nothing if the expression fails for these inputs. `upcoming` may be null.
  std::optional<OwnedCell> compute(const Tuple& tuple, const Upcoming& upcoming);

 private:
  // The arguments of one statement.
  struct Batch {
    std::vector<std::string> keys;
    std::string rows;
    std::vector<std::string> parameters;
  };

  [[nodiscard]] std::string key_of(const Tuple& tuple) const;
  void add(Batch& batch, const Tuple& tuple, std::string key) const;
  void compute_ahead(const Tuple& first, const Upcoming& upcoming);
  std::optional<Error> run(const Batch& batch, std::vector<OwnedCell>& values) const;

  const SourceContext* context_;
  ComputedColumn column_;
  bool is_binary_;
  std::unordered_map<std::string, OwnedCell> ahead_;  // By their encoded inputs.
  std::size_t rows_to_take_alone_ = 0;                // Those of a batch that has failed.
};

}  // namespace tailrace::capture::wal

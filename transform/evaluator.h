#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/report.h"
#include "transform/reference.h"

namespace tailrace::transform {

enum class RowDisposition : std::uint8_t { kPasses, kLeftOut, kWarned, kHeld, kStops };

struct Outcome {
  RowDisposition disposition = RowDisposition::kPasses;
  std::string row;          // Of the output, with NULL for what could not be computed. Not if it is left out.
  RuleViolation violation;  // Its reason is that of the gravest failure.
  std::vector<std::size_t> misses;  // The lookups that found no row.

  [[nodiscard]] bool goes_on() const {
    return disposition == RowDisposition::kPasses || disposition == RowDisposition::kWarned;
  }
};

// Applies a transform plan to rows. One thread uses it.
class Evaluator {
 public:
  explicit Evaluator(TransformPlanPtr transform);

  [[nodiscard]] const TransformPlanPtr& transform() const { return transform_; }

  // One for each lookup. They are empty until they are read.
  [[nodiscard]] std::vector<Reference>& references() { return references_; }
  void read_references(db::Database& database);
  // Stands for all of their rows.
  [[nodiscard]] std::string references_digest() const;

  // Whether the log has left out a value that an expression reads.
  [[nodiscard]] bool lacks_values(std::string_view row) const;

  // `row` is one of the input. The result lasts until the next call.
  const Outcome& apply(std::string_view row, Instant now);

  // The error for a row whose fate is to stop its table.
  [[nodiscard]] Error stop_error(std::string_view source_key) const;

 private:
  void join();
  void encode_output();
  [[nodiscard]] bool passes_filter();
  void check(const Step& rule);
  void fail(const std::string& rule, OnFail action, const std::string& reason);
  void fail(const std::string& step, OnFail action, const BadValue& failure) {
    fail(step, action, step + ": " + failure.what());
  }

  TransformPlanPtr transform_;
  std::vector<Reference> references_;
  Frame frame_;
  Outcome outcome_;
  std::string row_id_;
};

}  // namespace tailrace::transform

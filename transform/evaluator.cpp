#include "transform/evaluator.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "model/row.h"
#include "model/row_id.h"

namespace tailrace::transform {

Evaluator::Evaluator(TransformPlanPtr transform) : transform_(std::move(transform)) {
  frame_.slots.resize(transform_->slots);
  for (const Lookup& lookup : transform_->lookups) references_.emplace_back(*transform_, lookup);
}

void Evaluator::read_references(db::Database& database) {
  for (Reference& reference : references_) reference.read(database);
}

std::string Evaluator::references_digest() const {
  std::string sums;
  for (const Reference& reference : references_) put_fixed(sums, reference.sum());
  return sums;
}

bool Evaluator::lacks_values(std::string_view row) const {
  RowReader values(row);
  return std::ranges::any_of(transform_->is_used,
                             [&](bool is_used) { return values.next().kind == Kind::kUnchanged && is_used; });
}

const Outcome& Evaluator::apply(std::string_view row, Instant now) {
  const TransformPlan& transform = *transform_;
  outcome_.disposition = RowDisposition::kPasses;
  outcome_.row.clear();
  outcome_.violation.rules.clear();
  outcome_.misses.clear();
  frame_.next_row();
  frame_.now = now;
  RowReader values(row);
  for (const std::size_t slot : transform.input_slots) frame_.slots[slot] = values.next();

  if (transform.filter_looks_up) join();
  if (!passes_filter() && outcome_.disposition < RowDisposition::kHeld) {
    outcome_.disposition = RowDisposition::kLeftOut;
    return outcome_;
  }
  if (!transform.filter_looks_up) join();
  for (const Step& column : transform.columns) {
    try {
      frame_.slots[column.slot] = column.expression.run(frame_);
    } catch (const BadValue& failure) {
      frame_.slots[column.slot] = {};
      fail(column.name, transform.on_bad_value, failure);
    }
  }
  for (const Step& rule : transform.rules) check(rule);
  for (const std::size_t position : transform.output.key) {
    if (transform.computes_key() && frame_.slots[transform.output_slots[position]].is_null())
      fail("target_key", std::max(transform.on_bad_value, OnFail::kQuarantine),
           BadValue("a part of it is NULL"));
  }
  encode_output();
  if (outcome_.row.size() > kMostRowBytes) {
    fail("derive", std::max(transform.on_bad_value, OnFail::kQuarantine),
         BadValue(fmt::format("the row would have more than {} MiB", kMostRowBytes >> 20U)));
    outcome_.row = std::string();
    for (std::size_t at = 0; at < transform.output_slots.size(); ++at) {
      if (!is_numbered(transform.output) || !transform.output.is_key(at))
        frame_.slots[transform.output_slots[at]] = {};
    }
    encode_output();
  }
  return outcome_;
}

// A row id is made of what is emitted, so it tells nothing of a hidden value, and rows that differ only in
// such values are equal.
void Evaluator::encode_output() {
  const Schema& output = transform_->output;
  const std::vector<std::size_t>& slots = transform_->output_slots;
  if (is_numbered(output)) {
    for (const std::size_t at : output.compared) {
      if (at < output.key.back()) put_value(outcome_.row, frame_.slots[slots[at]]);
    }
    row_id_.clear();
    put_row_id(row_id_, outcome_.row, !outcome_.goes_on());
    frame_.slots[slots[output.key.back()]] = Value::of(Kind::kBytes, row_id_);
    outcome_.row.clear();
  }
  for (const std::size_t slot : slots) put_value(outcome_.row, frame_.slots[slot]);
}

void Evaluator::join() {
  for (std::size_t at = 0; at < references_.size(); ++at) {
    try {
      if (!references_[at].join(frame_)) outcome_.misses.push_back(at);
    } catch (const BadValue& failure) {
      fail("lookups." + transform_->lookups[at].name, transform_->on_bad_value, failure);
    }
  }
}

// A row that cannot be told to belong may be one that must not be shown, so a warning is not enough.
bool Evaluator::passes_filter() {
  const std::optional<Expression>& filter = transform_->filter;
  try {
    return !filter || is_true(filter->run(frame_));
  } catch (const BadValue& failure) {
    fail("where", std::max(transform_->on_bad_value, OnFail::kQuarantine), failure);
    return false;
  }
}

void Evaluator::check(const Step& rule) {
  try {
    if (is_false(rule.expression.run(frame_)))
      fail(rule.name, rule.on_fail, fmt::format(R"(rule "{}" is broken)", rule.name));
  } catch (const BadValue& failure) {
    fail(rule.name, rule.on_fail, fmt::format(R"(rule "{}": {})", rule.name, failure.what()));
  }
}

void Evaluator::fail(const std::string& rule, OnFail action, const std::string& reason) {
  const auto disposition =
      static_cast<RowDisposition>(static_cast<int>(RowDisposition::kWarned) + static_cast<int>(action));
  if (disposition > outcome_.disposition) {
    outcome_.disposition = disposition;
    outcome_.violation.reason = reason;
  }
  if (std::ranges::count(outcome_.violation.rules, rule) == 0) outcome_.violation.rules.push_back(rule);
}

Error Evaluator::stop_error(std::string_view source_key) const {
  return {
      Fault::kOperatorAction,
      fmt::format(
          "{}: {}",
          transform_->input.key.empty() ? "a row" : "the row " + transform_->input.describe_key(source_key),
          outcome_.violation.reason),
      R"(mend the row, and the table goes on; or hold such rows back, with a rule's on_fail or the table's on_bad_value = "quarantine")"};
}

}  // namespace tailrace::transform

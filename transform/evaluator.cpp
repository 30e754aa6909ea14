#include "transform/evaluator.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "model/row.h"

namespace tailrace::transform {

Evaluator::Evaluator(RecipePtr recipe) : recipe_(std::move(recipe)) {
  frame_.slots.resize(recipe_->slots);
  for (const Lookup& lookup : recipe_->lookups) references_.emplace_back(*recipe_, lookup);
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
  return std::ranges::any_of(recipe_->is_used,
                             [&](bool is_used) { return values.next().kind == Kind::kUnchanged && is_used; });
}

const Outcome& Evaluator::apply(std::string_view row, Instant now) {
  const Recipe& recipe = *recipe_;
  outcome_.fate = Fate::kPasses;
  outcome_.row.clear();
  outcome_.breach.rules.clear();
  outcome_.misses.clear();
  frame_.next_row();
  frame_.now = now;
  RowReader values(row);
  for (const std::size_t slot : recipe.input_slots) frame_.slots[slot] = values.next();

  if (recipe.filter_looks_up) join();
  if (!passes_filter() && outcome_.fate < Fate::kHeld) {
    outcome_.fate = Fate::kLeftOut;
    return outcome_;
  }
  if (!recipe.filter_looks_up) join();
  for (const Step& column : recipe.columns) {
    try {
      frame_.slots[column.slot] = column.expression.run(frame_);
    } catch (const BadValue& failure) {
      frame_.slots[column.slot] = {};
      fail(column.name, recipe.on_bad_value, failure);
    }
  }
  for (const Step& rule : recipe.rules) check(rule);
  for (const std::size_t position : recipe.output.key) {
    if (recipe.computes_key() && frame_.slots[recipe.output_slots[position]].is_null())
      fail("target_key", std::max(recipe.on_bad_value, OnFail::kQuarantine),
           BadValue("a part of it is NULL"));
  }
  for (const std::size_t slot : recipe.output_slots) put_value(outcome_.row, frame_.slots[slot]);
  if (outcome_.row.size() > kMostRowBytes) {
    fail("derive", std::max(recipe.on_bad_value, OnFail::kQuarantine),
         BadValue(fmt::format("the row would have more than {} MiB", kMostRowBytes >> 20U)));
    outcome_.row = std::string();
    for (std::size_t at = 0; at < recipe.output_slots.size(); ++at) put_value(outcome_.row, {});
  }
  return outcome_;
}

void Evaluator::join() {
  for (std::size_t at = 0; at < references_.size(); ++at) {
    try {
      if (!references_[at].join(frame_)) outcome_.misses.push_back(at);
    } catch (const BadValue& failure) {
      fail("lookups." + recipe_->lookups[at].name, recipe_->on_bad_value, failure);
    }
  }
}

// A row that cannot be told to belong may be one that must not be shown, so a warning is not enough.
bool Evaluator::passes_filter() {
  const std::optional<Expression>& filter = recipe_->filter;
  try {
    return !filter || is_true(filter->run(frame_));
  } catch (const BadValue& failure) {
    fail("where", std::max(recipe_->on_bad_value, OnFail::kQuarantine), failure);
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
  const auto fate = static_cast<Fate>(static_cast<int>(Fate::kWarned) + static_cast<int>(action));
  if (fate > outcome_.fate) {
    outcome_.fate = fate;
    outcome_.breach.reason = reason;
  }
  if (std::ranges::count(outcome_.breach.rules, rule) == 0) outcome_.breach.rules.push_back(rule);
}

Error Evaluator::stop_error(std::string_view source_key) const {
  return {
      Fault::kNeedsPerson,
      fmt::format("{}: {}",
                  recipe_->input.key.empty() ? "a row" : "the row " + recipe_->input.describe_key(source_key),
                  outcome_.breach.reason),
      R"(mend the row, and the table goes on; or hold such rows back, with a rule's on_fail or the table's on_bad_value = "quarantine")"};
}

}  // namespace tailrace::transform

#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "transform/transform_plan.h"

namespace tailrace::transform {

// What an expression is made of, through the derived columns that it names.
struct Dependencies {
  std::set<std::size_t> slots;  // Of the source's and the lookups' columns.
  std::string formula;
};

// The names in a table's expressions, and their slots. A bare name is the source's column if there is one,
// and else one that was derived before.
class RowScope final : public Scope {
 public:
  // Column N of `table` has slot N.
  RowScope(const db::TableInfo& table, bool is_enforced, EvaluationContext surroundings)
      : table_(table),
        is_enforced_(is_enforced),
        surroundings_(std::move(surroundings)),
        slots_(table.columns.size()) {}

  Expression resolve(const Term& name) override;
  [[nodiscard]] const EvaluationContext& surroundings() const override { return surroundings_; }

  [[nodiscard]] std::size_t new_slot() { return slots_++; }
  [[nodiscard]] std::size_t slots() const { return slots_; }
  void add_derived(const std::string& name, Expression reader, Dependencies dependencies) {
    derived_[name] = {std::move(reader), std::move(dependencies)};
  }
  // `lookup` gets the columns that are used of it, and must stay in place.
  void add_lookup(Lookup& lookup) { lookups_[lookup.name] = &lookup; }

  // The source's column that `term` is nothing but, if it is such.
  [[nodiscard]] std::optional<std::size_t> copied_by(const Term& term) const;
  // These two note that the column is used.
  Expression source_column(std::size_t position);
  Expression reference_column(Lookup& lookup, const db::ColumnInfo& column);

  [[nodiscard]] bool is_used(std::size_t position) const { return used_.contains(position); }
  // Of all that was named since the last call.
  Dependencies take_dependencies() { return std::exchange(dependencies_, {}); }

 private:
  const db::TableInfo& table_;
  bool is_enforced_;
  EvaluationContext surroundings_;
  std::size_t slots_;
  std::map<std::string, std::pair<Expression, Dependencies>> derived_;
  std::map<std::string, Lookup*> lookups_;
  std::set<std::size_t> used_;
  Dependencies dependencies_;
};

}  // namespace tailrace::transform

#include "flows/formulas.h"

#include <algorithm>
#include <array>

#include "db/engine.h"
#include "flows/sql/statement.h"

namespace tailrace::flows {

Formulas::Formulas(const Setup& setup, const Fields& fields)
    : definition_(setup.definition),
      table_(as_table(fields)),
      scope_(table_, true, {.hash_key = setup.definition.script->hash_key}) {
  frame_.now = setup.context.now;
}

std::string Formulas::text_of(const std::string& option) const {
  return Statement(definition_, option, db::expression_dialect(), false).text();
}

void Formulas::placed(const std::string& option, const std::function<void()>& read) const {
  try {
    read();
  } catch (const transform::Mistake& mistake) {
    throw definition_.options.error_at(option, mistake.at(), mistake.within(option));
  }
}

Formula Formulas::formula(const std::string& option) {
  Formula made;
  placed(option, [&] {
    made.term = transform::parse_expression(text_of(option));
    made.expression = transform::compile(made.term, scope_);
  });
  return made;
}

Formula Formulas::condition(const std::string& option) {
  Formula made = formula(option);
  placed(option, [&] { made.expression = transform::as_condition(std::move(made.expression)); });
  return made;
}

std::size_t Formulas::define(const std::string& name, const ValueType& type) {
  const std::size_t slot = scope_.new_slot();
  scope_.add_derived(name, {type, [slot](Frame& frame) { return frame.slots[slot]; }}, {});
  return slot;
}

std::vector<std::string> Formulas::used() const {
  std::vector<std::string> names;
  for (std::size_t at = 0; at < table_.columns.size(); ++at) {
    if (scope_.is_used(at)) names.push_back(table_.columns[at].name);
  }
  return names;
}

db::TableInfo as_table(const Fields& fields) {
  db::TableInfo table;
  for (const Field& field : fields)
    table.columns.push_back({.name = field.name, .type = field.type.column_type()});
  return table;
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by kMostNesting.
bool cannot_fail(const transform::Term& term) {
  constexpr std::array<std::string_view, 13> kSafe = {
      "=", "<>", "<", "<=", ">", ">=", "and", "or", "not", "is null", "in", "between", "coalesce"};
  bool is_safe = term.form != transform::Term::Form::kCall || std::ranges::count(kSafe, term.text) > 0;
  for (const transform::Term& operand : term.operands) is_safe = is_safe && cannot_fail(operand);
  return is_safe;
}

}  // namespace tailrace::flows

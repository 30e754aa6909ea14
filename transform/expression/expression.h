#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "transform/expression/function.h"

namespace tailrace::transform {

// A compiled expression. It never changes, so several threads may run it, each with its own Frame.
struct Expression {
  ValueType type;
  std::function<Value(Frame&)> run;  // Gives NULL or a value of that type, or throws BadValue.
  bool varies = false;               // It can give another result for the same row.
  std::size_t at = 0;
  std::optional<std::string> literal;  // One of text takes on the type that it is used as.
};

// The names that an expression may use.
class Scope {
 public:
  virtual ~Scope() = default;

  // Throws Mistake if there is no such name.
  virtual Expression resolve(const Term& name) = 0;
  [[nodiscard]] virtual const EvaluationContext& surroundings() const = 0;
};

// These throw Mistake.
[[nodiscard]] Expression compile(const Term& term, Scope& scope);
[[nodiscard]] Expression as_condition(Expression expression);
// To a type that it fits without a cast.
[[nodiscard]] Expression promoted(Expression expression, Kind to);

// Reads a slot that holds a column's value. SQLite may hold one of any kind there, which is converted
// exactly. MySQL's zero date is read as NULL.
[[nodiscard]] Expression read_column(std::size_t slot, const Type& type, bool is_enforced);

// Those of the registry and of the special forms, without the operators.
[[nodiscard]] std::vector<std::string> function_names();

}  // namespace tailrace::transform

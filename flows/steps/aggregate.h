#pragma once

#include <memory>
#include <string>

#include "flows/formulas.h"

namespace tailrace::flows {

// Works out one value from those of a group.
class Accumulator {
 public:
  virtual ~Accumulator() = default;
  virtual void add(const Value& value) = 0;
  // It lasts until the next call. Throws BadValue.
  virtual Value result(Frame& frame) = 0;
  virtual void clear() = 0;
};

struct Aggregate {
  std::string function;
  transform::Term argument;
  transform::Expression value;  // Of each row.
  ValueType type;
  std::unique_ptr<Accumulator> accumulator;
  bool needs_all = false;  // Its result can be asked for only once.
};

// For a call such as sum(price * qty). Throws Mistake.
[[nodiscard]] Aggregate make_aggregate(std::string text, transform::Scope& scope, FlowContext& context);

}  // namespace tailrace::flows

#pragma once

#include <array>

#include "flows/spill/sort_key.h"
#include "flows/spill/sorter.h"
#include "flows/step.h"

namespace tailrace::flows {

// A step that sorts each of two inputs by a key, to walk them side by side.
class TwoSides : public Step {
 public:
  void take(std::size_t input, Row row) override {
    Side& side = sides_.at(input);
    encoded_.clear();
    put_row(encoded_, row);
    side.sorter.add(side.key.of(row), encoded_);
  }

 protected:
  struct Side {
    Side(FlowContext& context, Fields its_fields) : fields(std::move(its_fields)), sorter(context) {}

    void advance() {
      has_row = sorter.next();
      if (has_row) read_row(values, sorter.row());
    }

    Fields fields;
    Positions keys;
    SortKey key;
    Sorter sorter;
    bool has_row = false;
    std::vector<Value> values;
  };

  explicit TwoSides(const Setup& setup)
      : Step(setup), sides_{Side(context(), setup.inputs[0]), Side(context(), setup.inputs[1])} {}

  // Returns the type in which the two are compared.
  ValueType add_key(const Setup& setup, std::size_t first, std::size_t second) {
    const ValueType type = setup.common_type(sides_[0].fields[first], sides_[1].fields[second]);
    for (std::size_t input = 0; input < 2; ++input) {
      Side& side = sides_.at(input);
      side.key.add({.position = side.keys.emplace_back(input == 0 ? first : second), .as = type.kind});
    }
    return type;
  }

  // Below 0 if the first side's row comes first, and above if the second's does. One must have a row.
  [[nodiscard]] int order() const {
    if (sides_[0].has_row != sides_[1].has_row) return sides_[0].has_row ? -1 : 1;
    return sides_[0].sorter.key().compare(sides_[1].sorter.key());
  }

  std::array<Side, 2> sides_;  // NOLINT(readability-identifier-naming)

 private:
  std::string encoded_;
};

}  // namespace tailrace::flows

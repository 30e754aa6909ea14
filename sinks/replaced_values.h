#pragma once

#include <cstdint>

namespace tailrace::sinks {

// How many values a sink has written as others, because their columns could not hold them.
struct ReplacedValues {
  std::uint64_t zero_dates = 0;    // Each became NULL.
  std::uint64_t unfit_values = 0;  // By the option of that name.

  [[nodiscard]] bool any() const { return zero_dates + unfit_values > 0; }
  ReplacedValues& operator+=(const ReplacedValues& more) {
    zero_dates += more.zero_dates;
    unfit_values += more.unfit_values;
    return *this;
  }

  static void fields(auto& self, auto& field) {
    field(1, self.zero_dates);
    field(2, self.unfit_values);
  }
};

}  // namespace tailrace::sinks

#pragma once

#include <cstdint>

#include "model/type.h"

namespace tailrace {

// Whether a column of the type `wide` takes every value of the type `narrow` without loss. Both are one
// engine's. Where their structure does not tell, it says so only if they are the same.
[[nodiscard]] bool holds_all_of(const Type& wide, const Type& narrow);

// These are false for a type of another family.
[[nodiscard]] bool holds_integer(const Type& type, std::int64_t number);
[[nodiscard]] bool holds_digits(const Type& type, std::int64_t before_point, std::int64_t after_point);
[[nodiscard]] bool holds_characters(const Type& type, std::int64_t count);

}  // namespace tailrace

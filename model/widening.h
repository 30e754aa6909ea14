#pragma once

#include <string_view>

#include "model/schema.h"

namespace tailrace {

// Whether a column of the type `wide` takes every value of the type `narrow` without loss. Both are spelt
// as one engine spells them. For types that it does not know, it says so only if they are the same.
[[nodiscard]] bool holds_all_of(std::string_view wide, std::string_view narrow);
[[nodiscard]] bool holds_all_of(const Type& wide, const Type& narrow);

}  // namespace tailrace

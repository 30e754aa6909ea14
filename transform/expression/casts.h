#pragma once

#include "transform/expression/frame.h"
#include "transform/expression/types.h"

namespace tailrace::transform {

[[nodiscard]] bool is_dated(Kind kind);

[[nodiscard]] bool can_cast(Kind from, Kind to);

// As PostgreSQL's: it rounds numbers and cuts text to fit. It takes a value of any kind, and throws BadValue.
[[nodiscard]] Value cast(const Value& value, const ValueType& to, Frame& frame);
// The same, but it also throws if anything would be lost.
[[nodiscard]] Value cast_exactly(const Value& value, const ValueType& to, Frame& frame);

// Below, at or above 0, for two values of one kind. Text is ordered by its code points.
[[nodiscard]] int compare(const Value& one, const Value& other);

[[nodiscard]] bool is_json(std::string_view text);

}  // namespace tailrace::transform

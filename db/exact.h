#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "model/schema.h"
#include "model/value.h"

// Conversions between kinds of value that lose nothing. Each gives nothing where that is impossible.
namespace tailrace::db {

[[nodiscard]] std::optional<std::int64_t> exact_integer(const Value& value);
// With `narrow`, the result also fits a 32-bit float.
[[nodiscard]] std::optional<double> exact_float(const Value& value, bool narrow);
// A number as digits with no exponent, which may be put in `scratch`. Other values give their bytes.
[[nodiscard]] std::string_view decimal_digits(const Value& value, std::string& scratch);
// Text is parsed.
[[nodiscard]] std::optional<Value> exact_temporal(Kind kind, const Value& value);

// Whether digits fit numeric(precision, scale). The scale may be negative.
[[nodiscard]] bool fits_numeric(std::string_view digits, int precision, int scale);
// Whether a time has no more than that many decimals in its seconds.
[[nodiscard]] bool fits_fraction(std::int64_t micros, int decimals);
[[nodiscard]] bool fits_length(std::string_view utf8, std::int64_t characters);

// Whether a column can hold both 1 and '1', which would become one key if they were converted.
[[nodiscard]] bool mixes_kinds(const Schema& schema, std::size_t position);
// Whether a value of such a column goes into a column of `kind` as it is.
[[nodiscard]] bool is_unconverted(const Value& value, Kind kind);

}  // namespace tailrace::db

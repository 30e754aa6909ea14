#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "model/type.h"

// Values that one engine spells in a way of its own, as the others take them.
namespace tailrace::db {

// Whether it is MySQL's all-zero date, with or without a time of zero.
[[nodiscard]] bool is_zero_date(const Value& value);

// The boolean for 't' or 'f', which Rails has written into SQLite. Any other value is returned as it is.
[[nodiscard]] Value as_boolean(const Value& value);

// The digits of an amount of money: -1234.50 for -$1,234.50. Nothing if the text is no amount.
[[nodiscard]] std::optional<std::string> money_amount(std::string_view text);

// A document without the escapes \u0000, which not every type of JSON can hold.
[[nodiscard]] std::string without_json_zeros(std::string_view json);

// Whether it is a type of MySQL whose values are an SRID and then WKB.
[[nodiscard]] bool is_stored_geometry(const Type& type);
// Such a value as PostGIS prints it: extended WKB, in hexadecimal. Nothing for other bytes.
[[nodiscard]] std::optional<std::string> extended_wkb(std::string_view stored);

}  // namespace tailrace::db

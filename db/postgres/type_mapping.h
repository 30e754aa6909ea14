#pragma once

#include <string>
#include <string_view>

#include "model/type.h"

namespace tailrace::db::postgres {

// Both names are spelt as format_type() does. They differ for an enum, a domain or an extension's type.
[[nodiscard]] Type make_type(Kind kind, std::string declared, std::string builtin);

// For an array of a user's type: fills in what its elements are, from the built-in type under them.
void describe_elements(Type& array, const std::string& builtin);

// What holds the values of a user-defined type on a server that lacks it. An array stays an array.
[[nodiscard]] std::string stand_in(const Type& type);

// For a built-in type.
[[nodiscard]] Type parse_type(std::string_view sql);

}  // namespace tailrace::db::postgres

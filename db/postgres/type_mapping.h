#pragma once

#include <string>
#include <string_view>

#include "model/type.h"

namespace tailrace::db::postgres {

// Both names are spelt as format_type() does. They differ for an enum, a domain or an extension's type.
[[nodiscard]] Type make_type(Kind kind, std::string declared, std::string builtin);

// For a built-in type.
[[nodiscard]] Type parse_type(std::string_view sql);

}  // namespace tailrace::db::postgres

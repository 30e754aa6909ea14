#pragma once

#include <string>
#include <string_view>

#include "model/schema.h"

namespace tailrace::config {

// Comes before fill_target(), which takes {qualified} for {schema}_{table}. For a table of the default schema
// it is only {table}.
[[nodiscard]] std::string fit_to_space(std::string pattern, bool in_default_space);

// Fills {source}, {schema} and {table} into a target pattern. With `has_spaces`, what stands before the
// pattern's first dot is the target's schema; a dot in a filled-in name stays part of that name.
// Throws on any other placeholder.
[[nodiscard]] TableName fill_target(std::string_view pattern, std::string_view source, const TableName& table,
                                    bool has_spaces);

}  // namespace tailrace::config

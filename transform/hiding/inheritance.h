#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "config/options.h"

// What a table's options hide, once those of its wildcards are fitted to its own columns.
namespace tailrace::transform {

// The options with `exclude` and `derive` as they apply to a table with these columns. A wildcard's names
// match in any letter case, and those that the table lacks are left out. Doing it twice changes nothing.
[[nodiscard]] config::Options fit_hiding(config::Options options, const std::vector<std::string>& columns);

// Whether the expression that derives `name` reads a column of that name, as most masks do.
[[nodiscard]] bool reads_own_name(const config::Options& options, const std::string& name);

enum class Exposure : std::uint8_t { kClear, kMasked, kLeftOut };

// Of one of the source's columns, by options that are fitted.
[[nodiscard]] Exposure exposure_of(const config::Options& options, const std::string& column);

}  // namespace tailrace::transform

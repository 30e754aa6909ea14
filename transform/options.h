#pragma once

#include <vector>

#include "config/options.h"

namespace tailrace::transform {

[[nodiscard]] std::vector<config::OptionSpec> table_options();

// Whether a table with these options needs a TransformPlan.
[[nodiscard]] bool is_transformed(const config::Options& table);

// Adds what is wrong with a table's options, as far as that can be told without its source.
void check_options(const config::Options& table, std::vector<Error>& problems);

// The secret of keyed_hash, from hash_key_file. Empty if that is not set.
[[nodiscard]] std::string read_hash_key(const config::Options& options, const std::filesystem::path& folder);

}  // namespace tailrace::transform

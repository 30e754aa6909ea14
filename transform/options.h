#pragma once

#include <filesystem>
#include <string>

#include "config/document.h"

namespace tailrace::transform {

[[nodiscard]] config::OptionSpecs table_options();
[[nodiscard]] config::OptionSpec hash_key_option();

// Whether a table with these options needs a TransformPlan.
[[nodiscard]] bool is_transformed(const config::Options& table);

// Adds what is wrong with a table's options, as far as that can be told without its source.
void check_options(const config::Options& table, config::Problems& problems);

// The secret of keyed_hash, from hash_key_file. Empty if that is not set.
[[nodiscard]] std::string read_hash_key(const config::Options& options, const std::filesystem::path& folder);

}  // namespace tailrace::transform

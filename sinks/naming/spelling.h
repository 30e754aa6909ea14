#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "config/config.h"

// How a source's name is spelt in a target. Targets are found again by these spellings, so they must stay the
// same in every release.
namespace tailrace::sinks {

enum class NameStyle : std::uint8_t { kKeep, kLower, kSnakeCase };

// Whether a target can have the name. Null stands for a target that takes any.
using AllowsName = bool (*)(std::string_view name);

[[nodiscard]] config::OptionSpec names_option();
[[nodiscard]] NameStyle name_style(const config::Options& sink);

[[nodiscard]] std::string in_style(std::string_view name, NameStyle style);
// The same for two names exactly if they differ at most by their case.
[[nodiscard]] std::string fold_case(std::string_view name);

// As much of `stem` as the target allows, followed by distinct_suffix().
[[nodiscard]] std::string distinct_name(std::string_view stem, std::string_view source, AllowsName allows);
// It tells `source` from every other name.
[[nodiscard]] std::string distinct_suffix(std::string_view source);

}  // namespace tailrace::sinks

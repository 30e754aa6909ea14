#pragma once

#include <string>
#include <string_view>

namespace tailrace {

// The same bytes for two documents that differ only in spacing, escapes, the order of members, repeated names
// and the spelling of numbers, as a binary JSON column may change them. Other text is returned as it is.
[[nodiscard]] std::string normal_json(std::string_view text);

}  // namespace tailrace

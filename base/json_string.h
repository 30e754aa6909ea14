#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tailrace {

// Most texts are, and need no escape.
[[nodiscard]] bool is_plain_ascii(std::string_view text);
void put_json_string(std::string& out, std::string_view text);
[[nodiscard]] std::string json_string(std::string_view text);
[[nodiscard]] std::string json_strings(const std::vector<std::string>& texts);

}  // namespace tailrace

#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tailrace::db::mysql {

// SQL for a value of MySQL's JSON type in which each number is exactly that of `json`. Nothing if it has a
// number that fits neither a float nor a DECIMAL. Whether the text is JSON at all is for the server to say.
[[nodiscard]] std::optional<std::string> json_literal(std::string_view json);

}  // namespace tailrace::db::mysql

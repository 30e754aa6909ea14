#pragma once

#include <string_view>

#include "base/error.h"

namespace tailrace::db::mysql {

// An error of the client library or the server, as one of our faults. Its message ends in "(error CODE)".
[[nodiscard]] Error server_error(unsigned code, std::string_view message, bool while_connecting = false);

[[nodiscard]] bool has_code(const Error& error, unsigned code);

}  // namespace tailrace::db::mysql

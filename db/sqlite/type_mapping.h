#pragma once

#include <string_view>

#include "model/type.h"

namespace tailrace::db::sqlite {

// What a column of this type stores without converting it. SQLite enforces no sizes.
[[nodiscard]] Type parse_type(std::string_view sql);

}  // namespace tailrace::db::sqlite

#pragma once

#include <string_view>

namespace tailrace::db::sqlite {

// Takes a quoted run or a single character. A comment or a line break comes back as a space.
std::string_view take_token(std::string_view& sql);

}  // namespace tailrace::db::sqlite

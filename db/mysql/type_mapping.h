#pragma once

#include <string_view>

#include "model/type.h"

namespace tailrace::db::mysql {

// For a type as the catalog's COLUMN_TYPE spells it, which " COLLATE " and a name may follow.
[[nodiscard]] Type parse_type(std::string_view sql);

}  // namespace tailrace::db::mysql

#pragma once

#include <string>
#include <vector>

#include "db/mysql/database.h"

namespace tailrace::db::mysql {

// InnoDB's limit on the part of a row that stays in its page.
constexpr int kShortTextBytes = 6000;

// The types of a target's columns. docs/types.md lists them. Texts with a declared length keep it until they
// add up to `short_text_bytes`.
[[nodiscard]] std::vector<std::string> column_types(Mysql& database, const Schema& schema,
                                                    int short_text_bytes);

}  // namespace tailrace::db::mysql

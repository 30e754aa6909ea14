#pragma once

#include <string>
#include <string_view>

#include "db/mysql/database.h"

// A server may demand a primary key of every table, or add one of its own, `my_row_id`, which fails if the
// source has brought a column of that name. There a target without a key gets an invisible one from us.
namespace tailrace::db::mysql {

constexpr std::string_view kSurrogateKey = "_tailrace_row";

[[nodiscard]] bool wants_surrogate_key(Mysql& database);
// The column, as CREATE TABLE and ADD take it.
[[nodiscard]] std::string surrogate_key_definition();

}  // namespace tailrace::db::mysql

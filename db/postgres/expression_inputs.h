#pragma once

#include <string_view>

namespace tailrace::db::postgres {

// SQL for the numbers of the columns that the expression `d`, a row of pg_attrdef, reads.
constexpr std::string_view kInputNumbers =
    R"(SELECT m[1]::int2 FROM regexp_matches(d.adbin::text, ':varattno (\d+)', 'g') m)";

}  // namespace tailrace::db::postgres

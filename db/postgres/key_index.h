#pragma once

#include <string_view>

namespace tailrace::db::postgres {

// A partitioned table can have no unique index without its partitioning columns, so none on the row id. An
// ordinary index whose name starts with this stands in for its primary key. The catalog reports that key as
// deferrable, which makes the writer keep it unique without the server's help.
constexpr std::string_view kKeyIndexPrefix = "_tailrace_key_";

}  // namespace tailrace::db::postgres

#pragma once

#include <string_view>

namespace tailrace::db::postgres {

// A partitioned table can have no unique index without its partitioning columns, so none on the row id. An
// ordinary index whose name starts with this stands in for its primary key. The catalog reports that key as
// deferrable, which makes the writer keep it unique without the server's help.
constexpr std::string_view kKeyIndexPrefix = "_tailrace_key_";

// While a primary key is deferred, a CHECK constraint whose name starts with this stands in for it. That one
// is always true, names the key's columns in their order, and has the key's name as its comment. The index
// that will become the key has such a name too.
constexpr std::string_view kDeferredKeyPrefix = "_tailrace_deferred_key_";

}  // namespace tailrace::db::postgres

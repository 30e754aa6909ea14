#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tailrace::db::sqlite {

// The parts of CREATE INDEX that SQLite's pragmas do not give.
struct IndexSql {
  std::vector<std::string> terms;  // Each indexed column or expression, without ASC or DESC.
  std::string condition;           // Of a partial index.
};

// `sql` is a statement that SQLite has accepted. Comments are dropped.
[[nodiscard]] IndexSql split_index_sql(std::string_view sql);

}  // namespace tailrace::db::sqlite

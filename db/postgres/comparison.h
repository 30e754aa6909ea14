#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "db/catalog_cache.h"
#include "db/table_info.h"

namespace tailrace::db::postgres {

// Spells comparisons of a column's values so that they agree with its index and with ORDER BY.
//
// A bare operator is looked up on the search path. Where the schema of citext is not on it, `>` compares as
// text, and a scan would skip rows. And a domain over an enum has no operators at all.
class Comparison {
 public:
  Comparison(CatalogCache& cache, const ColumnInfo& column);

  // The type under all domains, without a length or precision.
  [[nodiscard]] const std::string& base_type() const { return base_type_; }
  [[nodiscard]] bool is_plain() const { return space_.empty() && cast_.empty(); }
  [[nodiscard]] std::string sql(std::string_view left, std::string_view sign, std::string_view right) const;

 private:
  std::string base_type_;
  std::string space_;  // Of the operators, if they are not on the search path.
  std::string cast_;
};

// SQL that is true if the key `left` sorts after the key `right`.
[[nodiscard]] std::string sorts_after(const std::vector<Comparison>& key,
                                      const std::vector<std::string>& left,
                                      const std::vector<std::string>& right);

}  // namespace tailrace::db::postgres

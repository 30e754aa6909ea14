#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "db/mysql/database.h"

namespace tailrace::db::mysql {

// The lines of SHOW CREATE TABLE. No other part of the catalog has whole definitions, and an ALTER drops
// whatever of a definition it does not repeat.
class TableText {
 public:
  TableText(Mysql& database, const TableInfo& table);

  // What follows a column's type and collation.
  [[nodiscard]] std::string attributes(const ColumnInfo& column) const;
  // Of those, only what suits a column of any type: NOT NULL and the comment.
  [[nodiscard]] std::string plain_attributes(const ColumnInfo& column) const;
  // Whether the column is generated from one of these.
  [[nodiscard]] bool is_computed_from(const ColumnInfo& column, const std::set<std::string>& inputs) const;

  // The clauses that drop the indexes and checks on `columns`, and add them again under the names that
  // `change` gives. `types` has the new types, by new name.
  [[nodiscard]] std::vector<std::string> remake_on(const std::set<std::string>& columns,
                                                   const Alteration& change,
                                                   const std::map<std::string, std::string>& types) const;

 private:
  std::map<std::string, std::string> columns_;  // What follows the name.
  std::vector<std::string> others_;
};

// A definition with the names of columns as they are after `change`.
[[nodiscard]] std::string with_successors(std::string_view definition, const Alteration& change);
// Whether an index can hold only a prefix of such a column.
[[nodiscard]] bool is_unbounded(std::string_view type);

}  // namespace tailrace::db::mysql

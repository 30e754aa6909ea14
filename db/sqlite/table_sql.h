#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace tailrace::db::sqlite {

// Edits the text of a CREATE TABLE, which is the only place that has all of a table's constraints.
class TableSql {
 public:
  explicit TableSql(std::string_view sql);

  // Columns count from 0.
  void set_type(std::size_t column, const std::string& type);
  void allow_null(std::size_t column);
  void forbid_null(std::size_t column);
  void stop_computing(std::size_t column);
  // The later columns move up.
  void remove_column(std::size_t column);
  // `columns` is quoted SQL. If it is empty, the table has no primary key.
  void set_key(const std::string& columns);

  // The words and the quoted names in a generated column's expression, in lower case.
  [[nodiscard]] std::set<std::string> names_in_expression(std::size_t column) const;

  // What follows the table's name.
  [[nodiscard]] std::string text() const;

 private:
  // Its words. What stands in quotes or parentheses is one word.
  using Definition = std::vector<std::string>;

  std::vector<Definition> definitions_;
  std::string options_;
};

}  // namespace tailrace::db::sqlite

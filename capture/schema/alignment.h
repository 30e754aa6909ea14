#pragma once

#include <functional>
#include <map>
#include <set>
#include <span>

#include "db/table_info.h"

// Tells which columns a log's rows have, where they were written between two readings of the catalog.
namespace tailrace::capture {

// A logged column in the earlier and in the present definition of its table. It may be in neither.
struct ColumnMatch {
  std::string name;  // As logged.
  const db::ColumnInfo* former = nullptr;
  const db::ColumnInfo* present = nullptr;
};

// What one statement does to names, all at once: each old one in lower case, and the new one. That is empty
// for a column that is dropped.
using NameChanges = std::map<std::string, std::string>;

// Empty if the column is dropped on the way.
[[nodiscard]] std::string name_after(std::string name, std::span<const NameChanges> statements);

// For a log that holds the statements: those that came between `former` and the rows, and those after them.
[[nodiscard]] std::vector<ColumnMatch> match_by_names(const std::vector<std::string>& logged,
                                                      const db::TableInfo& former,
                                                      const db::TableInfo& present,
                                                      std::span<const NameChanges> before = {},
                                                      std::span<const NameChanges> after = {});

// Whether the logged column at a position has the type of this one.
using HasType = std::function<bool(std::size_t logged, const db::ColumnInfo& column)>;

// For a log that lists columns in the order of their numbers, which never change and are never used again.
// `dropped_later` has the numbers of former columns that seem to have outlasted the rows.
[[nodiscard]] std::vector<ColumnMatch> match_by_numbers(const std::vector<std::string>& logged,
                                                        const db::TableInfo& former,
                                                        const db::TableInfo& present, const HasType& has_type,
                                                        const std::set<std::uint32_t>& dropped_later = {});

}  // namespace tailrace::capture

#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "capture/schema/alignment.h"
#include "capture/wal/generated/expressions.h"

namespace tailrace::capture::wal {

struct Relation;

// A generated column that a relation's logged rows lack. Its values are appended to their tuples.
struct ComputedColumn {
  struct Input {
    std::size_t position = 0;  // Among the logged columns.
    std::string present_name;  // Empty if it has been dropped since.
  };

  ColumnMatch match;  // Valid only while the relation is being bound.
  db::ColumnInfo info;
  GenerationExpression expression;
  std::vector<Input> inputs;  // One for each of the expression's.
};

// Null if the table has none with that number.
[[nodiscard]] const db::ColumnInfo* column_numbered(const db::TableInfo& table, std::uint32_t number);

// The column that a logged name stands for if that is a generated one, which PostgreSQL 18 can publish.
// `dropped_later` has the numbers of former columns that were still there, and whose names others have now.
[[nodiscard]] std::optional<ColumnMatch> match_generated(const std::string& name, const db::TableInfo& former,
                                                         const db::TableInfo& present,
                                                         const std::set<std::uint32_t>& dropped_later);

// For the rows of the transaction `xid`, whose logged columns are `matches`. The log does not show when a
// generated column was added, so rows from before that get its value too, provided that they have its inputs.
[[nodiscard]] std::vector<ComputedColumn> computed_columns(const Relation& relation, const Table& table,
                                                           const std::vector<ColumnMatch>& matches,
                                                           const std::vector<GenerationExpression>& known,
                                                           db::postgres::Xid xid);

}  // namespace tailrace::capture::wal

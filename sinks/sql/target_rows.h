#pragma once

#include <string>
#include <vector>

#include "db/database.h"
#include "sinks/sql/shape.h"

// Statements on the rows that one table has in a SQL target, which it may share with other shards.
namespace tailrace::sinks {

[[nodiscard]] std::string select_count(const db::Database& database, const db::TableInfo& table,
                                       const TargetSpec& spec, const RowCount& query);
[[nodiscard]] std::uint64_t count_target_rows(db::Database& database, const db::TableInfo& table,
                                              const TargetSpec& spec, const RowCount& query);

// Outside a transaction: adds the columns for the copies, also to `shape`, so that late events write them.
// Returns the statements that move the shard's values there and leave NULL.
[[nodiscard]] std::vector<std::string> prepare_vacating(db::Database& database, const std::string& engine,
                                                        const TargetSpec& spec,
                                                        const std::vector<VacatedColumn>& columns,
                                                        Shape& shape);

}  // namespace tailrace::sinks

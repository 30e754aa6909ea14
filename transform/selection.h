#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "config/options.h"
#include "db/table_info.h"

// Which columns of a table are kept, and which are its key.
namespace tailrace::transform {

// Empty if the table has none.
[[nodiscard]] std::vector<std::string> find_key(const config::Options& options, const db::TableInfo& info);

// Whether the table has no key and is not reloaded, so that its rows get ids; see model/row_id.h.
[[nodiscard]] bool needs_row_ids(const config::Options& options, const db::TableInfo& info);

// Throws if `option` names one that is not among `known`.
void check_column_names(const config::Options& options, std::string_view option,
                        const std::vector<std::string>& known);
// The column that `option` names. Throws if `table` has no such column.
[[nodiscard]] const db::ColumnInfo& named_column(const config::Options& options, std::string_view option,
                                                 const std::string& name, const db::TableInfo& table);

// By `columns` and `exclude`.
[[nodiscard]] bool is_kept(const config::Options& options, const std::string& column);
// The error for a column that is not kept, although `user` needs it.
[[nodiscard]] config::FileError left_out(const config::Options& options, const std::string& column,
                                         std::string_view user);

// For a reader of the source's key and of these other columns. All are compared, and it has no ids of its
// own.
[[nodiscard]] Schema schema_to_read(const config::Options& options, const db::TableInfo& info,
                                    std::string_view engine, const std::vector<std::string>& columns);

// What is read and emitted of a table that is not transformed.
[[nodiscard]] Schema plain_schema(const config::Options& options, const db::TableInfo& info,
                                  std::string_view engine);

}  // namespace tailrace::transform

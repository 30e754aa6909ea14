#pragma once

#include <map>
#include <set>
#include <string>

#include "sinks/sink.h"
#include "sinks/sql/sql_sink.h"

namespace tailrace::sinks {

// The latest state of a row in a target.
struct HeldRow {
  bool is_deleted = false;                    // Known only under load = "append".
  std::map<std::string, std::string> values;  // Encoded, by column.
};

// Outside a transaction. Reads these columns of the rows that the spec's target has under `keys`.
[[nodiscard]] std::map<std::string_view, HeldRow> read_held_rows(SqlSink& sink, const TargetSpec& spec,
                                                                 const std::set<std::string>& columns,
                                                                 const std::set<std::string_view>& keys);

// Whether PostgreSQL may have stored the value outside its row, which has that many columns. Only such a
// value is left out of the log while it stays the same.
[[nodiscard]] bool may_be_toasted(const Value& value, std::size_t columns);

[[nodiscard]] bool may_be_base64(const Value& value);

}  // namespace tailrace::sinks

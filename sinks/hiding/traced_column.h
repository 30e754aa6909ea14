#pragma once

#include <set>
#include <string>
#include <vector>

#include "sinks/sink.h"
#include "stream/stream.h"

namespace tailrace::sinks {

// A column of a source table, with all the ids and names that it has had. Renames and changes of type leave
// its values under several of them.
struct TracedColumn {
  std::string name;
  std::set<std::uint32_t> ids;
  std::set<std::string> names;

  // Whether a target's column is named like a NAME_dropped_N copy of it.
  [[nodiscard]] bool has_copy(const std::string& target_column) const;
  // Whether `version` has it with the source's own values.
  [[nodiscard]] bool is_clear_in(const Schema& version) const;
};

// Whether the column is derived, and takes the place of one of the source.
[[nodiscard]] bool is_mask(const Column& column);
// The source's name for what the column copies or replaces, and else its own.
[[nodiscard]] const std::string& source_name(const Column& column);
// The NAME of NAME_dropped_N. Empty for any other name.
[[nodiscard]] std::string original_of_copy(const std::string& name);

// Follows the column that the source or a target calls `name` through the versions of its table. It leaves
// out what `newest` has in the clear. `stream` is null if there is none yet.
[[nodiscard]] TracedColumn trace_column(const stream::Stream* stream, const Schema& newest,
                                        const std::string& name);

// The columns that `newest` masks, those that the stream knows as hidden, and `more`.
[[nodiscard]] std::vector<TracedColumn> trace_hidden_columns(const stream::Stream* stream,
                                                             const Schema& newest,
                                                             const std::vector<std::string>& more = {});

// The command that erases the column, as a shell takes it.
[[nodiscard]] std::string purge_command(const Route& route, const Schema& table, const std::string& column,
                                        std::string_view flags = "--yes");

}  // namespace tailrace::sinks

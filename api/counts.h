#pragma once

#include <string>
#include <vector>

#include "base/json_builder.h"
#include "daemon/service.h"

// The counts of rows by label, as the members of a JSON object and as the cells of a table.
namespace tailrace::api {

[[nodiscard]] JsonObject label_members(const LabelCounts& counts);
// The same, after the source and the table.
[[nodiscard]] JsonObject count_members(const daemon::TableCounts& table);
void add_counts(std::vector<std::string>& cells, const LabelCounts& counts);
[[nodiscard]] std::vector<std::string> with_label_headings(std::vector<std::string> headings);
[[nodiscard]] std::string format_counts(const std::vector<daemon::TableCounts>& tables, bool json);

}  // namespace tailrace::api

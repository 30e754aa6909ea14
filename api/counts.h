#pragma once

#include <string>
#include <vector>

#include "base/json_builder.h"
#include "daemon/service.h"
#include "sinks/replaced_values.h"

// The counts of rows by label, as the members of a JSON object and as the cells of a table.
namespace tailrace::api {

[[nodiscard]] JsonObject label_members(const LabelCounts& counts);
// The same, after the source and the table.
[[nodiscard]] JsonObject count_members(const daemon::TableCounts& table);
void add_counts(std::vector<std::string>& cells, const LabelCounts& counts);
[[nodiscard]] std::vector<std::string> with_label_headings(std::vector<std::string> headings);

// The values that one sink has replaced, of one source.
struct SinkReplacements {
  std::string source;
  std::string sink;
  sinks::ReplacedValues values;
};

// Those since `before`, for each sink that has any.
[[nodiscard]] std::vector<SinkReplacements> count_replaced(daemon::Service& service,
                                                           const std::vector<SinkReplacements>& before = {});
// Empty if there are none.
[[nodiscard]] std::string describe_replaced(const SinkReplacements& replaced);

[[nodiscard]] std::string format_counts(const std::vector<daemon::TableCounts>& tables, bool json,
                                        const std::vector<SinkReplacements>& replaced = {});

}  // namespace tailrace::api

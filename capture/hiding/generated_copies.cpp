#include "capture/hiding/generated_copies.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "transform/hiding/inheritance.h"

namespace tailrace::capture {

void check_generated_copies(db::Database& database, const Plan& plan) {
  if (!plan.hides_columns()) return;
  const auto is_hidden = [&](const std::string& column) {
    return transform::exposure_of(plan.options, column) != transform::Exposure::kClear;
  };
  const auto is_listed = [&](std::string_view option, const std::string& column) {
    return std::ranges::count(plan.options.names(option), lower_case(column), lower_case) > 0;
  };
  for (const db::ColumnInfo& column : plan.info.columns) {
    if (!column.generated || is_hidden(column.name) || is_listed("include", column.name) ||
        is_listed("columns", column.name))
      continue;
    std::vector<std::string> inputs = database.generation_inputs(plan.info, column);
    std::erase_if(inputs, std::not_fn(is_hidden));
    if (inputs.empty()) continue;
    throw Error(
        Fault::kOperatorAction,
        fmt::format(R"(column "{}" is generated from the hidden column "{}")", column.name, inputs[0]),
        fmt::format(R"(hide it too; or if it may be seen, write include = ["{}"])", column.name));
  }
}

}  // namespace tailrace::capture

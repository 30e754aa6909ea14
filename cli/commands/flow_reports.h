#pragma once

#include <string>
#include <vector>

#include "flows/plan.h"

// What the flow commands print.
namespace tailrace::cli {

[[nodiscard]] std::string format_fields(const flows::Plan& plan, bool json);
[[nodiscard]] std::string format_plan(const flows::Plan& plan);
// In the language of Graphviz.
[[nodiscard]] std::string draw_plan(const flows::Plan& plan);
[[nodiscard]] std::string format_progress(const flows::Plan& plan);
[[nodiscard]] std::string format_step_counts(const flows::Plan& plan, bool json);
// The rows are encoded.
[[nodiscard]] std::string format_rows(const flows::Fields& fields, const std::vector<std::string>& rows,
                                      bool json);

}  // namespace tailrace::cli

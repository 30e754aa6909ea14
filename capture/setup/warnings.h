#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "capture/plan.h"
#include "stream/stream.h"

// Harm that our objects can do to a source, and that only its administrator can prevent. Each warning is one
// line, with the remedy.
namespace tailrace::capture {

// Asks the source, for the strategies that these plans use.
[[nodiscard]] std::vector<std::string> find_warnings(const SourceContext& context,
                                                     const std::vector<Plan>& plans);

// In place of a strategy's name, for the warning that tables are captured by their fallback.
constexpr std::string_view kFallbackWarning = "fallback";

// A strategy keeps its warning in the stream, as it matters most while no daemon runs. An empty one is none.
void save_warning(stream::Stream& stream, std::string_view strategy, const std::string& warning);
[[nodiscard]] std::vector<std::string> saved_warnings(const stream::Stream& stream);

}  // namespace tailrace::capture

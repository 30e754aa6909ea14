#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "capture/plan.h"
#include "capture/table.h"
#include "stream/stream.h"

// The option `fallback`: a table that its strategy cannot capture is captured by another one meanwhile.
namespace tailrace::capture {

// The plan of a table that has a problem, made again for its fallback. Nothing if it has no fallback, or if
// the problem may pass by itself. What the fallback needs of the source is not checked.
[[nodiscard]] std::optional<Plan> plan_fallback(const SourceContext& context, const Plan& refused);

// Takes the refusal of a strategy for a whole source. Throws it, unless each of its users has a fallback.
void refuse_all(const std::vector<Plan*>& users, const Error& refusal);

// Replaces each refused plan by that for its fallback, unless `check` gives that a problem too.
void apply_fallbacks(const SourceContext& context, std::vector<Plan>& plans,
                     const std::function<void(std::vector<Plan>&)>& check);

// A source falls back as a whole only until its strategy has worked once. After that, a lost slot or
// privilege is an error, because scans would hide it, drop versions and load the source. Throws that error.
void check_fallbacks(const stream::Stream* stream, const std::vector<Plan>& plans);

// Does the same, records which strategies work, and logs the tables that have just fallen back.
void accept_fallbacks(const SourceContext& context, stream::Stream& stream, const std::vector<Plan>& plans,
                      const std::map<TableName, Table>& before);

// Why a plan that has fallen back has done so, and what would end that.
[[nodiscard]] std::string describe_fallback(const Plan& plan);

}  // namespace tailrace::capture

#pragma once

#include <vector>

#include "capture/plan.h"
#include "stream/stream.h"

namespace tailrace::capture {

// For `check`: finds the refusals that planning cannot, as they depend on the state folder, on the rows or on
// a second connection. It sets the problems of tables, throws that of the whole source, and changes nothing.
// `stream` is null before the first run.
void foresee_refusals(const SourceContext& context, std::vector<Plan>& plans, const stream::Stream* stream);

}  // namespace tailrace::capture

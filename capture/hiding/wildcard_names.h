#pragma once

#include <map>
#include <string>
#include <vector>

#include "capture/plan.h"
#include "stream/stream.h"

namespace tailrace::capture {

// Gives a problem to the tables of each wildcard that hides a name which none of its tables has, or ever had.
// The same goes for a name that any entry includes.
// Returns the metadata entries by which `stream`, which may be null, would remember the names that were
// found.
std::map<std::string, std::string> check_wildcard_names(const SourceContext& context,
                                                        const stream::Stream* stream,
                                                        std::vector<Plan>& plans);

}  // namespace tailrace::capture

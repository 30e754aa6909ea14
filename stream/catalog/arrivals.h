#pragma once

#include <vector>

#include "model/schema.h"
#include "stream/stream.h"

// Tables enter the catalog one by one, while sinks read it. A sink that is about to name a new table's target
// learns here which other tables come with it, so that the name does not depend on their order.
namespace tailrace::stream {

// Before any of them is added. The schemas need no columns, and those that the catalog has are passed over.
void announce_arrivals(Stream& stream, std::vector<Schema> tables);
[[nodiscard]] std::vector<Schema> announced_arrivals(const Stream& stream);

}  // namespace tailrace::stream

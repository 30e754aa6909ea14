#pragma once

#include "daemon/request.h"

namespace tailrace::daemon {

// Hands over the events that are stored now, as JSON Lines, and returns the last number that it looked at.
Seq tail_events(const stream::Stream& stream, const Request& request, const Output& output);

}  // namespace tailrace::daemon

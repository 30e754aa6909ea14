#pragma once

#include "api/commands.h"

namespace tailrace::api {

// Hands over the events that are stored now, as JSON Lines, and returns the last number that it looked at.
Seq tail_events(const stream::Stream& stream, const TailRequest& request, const Output& output);

}  // namespace tailrace::api

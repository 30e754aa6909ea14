#pragma once

#include <optional>
#include <string>

#include "daemon/control.h"
#include "stream/stream.h"

namespace tailrace::daemon {

struct TailRequest {
  std::string source;
  std::optional<Seq> after;  // By default, from the oldest event that is retained.
  std::string table;         // A name or a wildcard; empty for all.
  std::string key;           // A JSON object with some or all key columns; empty for all.

  [[nodiscard]] std::string encode() const;
  static TailRequest decode(std::string_view bytes);
};

// Hands over the events that are stored now, as JSON Lines, and returns the last number that it looked at.
Seq tail_events(const stream::Stream& stream, const TailRequest& request, const Output& output);

}  // namespace tailrace::daemon

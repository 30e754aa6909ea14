#pragma once

#include <string>
#include <string_view>

#include "capture/wal/lsn.h"
#include "model/calendar.h"

namespace tailrace::capture::wal {

struct Frame {
  std::string_view message;  // From pgoutput; empty for a keepalive. It lasts until the next frame.
  Lsn sent_up_to;            // For a keepalive: no transaction that ends before here is still to come.
  Instant sent_at = 0;       // By the server's clock. 0 for a frame of a backlog that is read in ranges.
};

// A frame that has been read ahead.
struct KeptFrame {
  std::string message;
  Lsn sent_up_to;
  Instant sent_at = 0;
};

}  // namespace tailrace::capture::wal

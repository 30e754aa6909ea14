#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "capture/binlog/gtid.h"
#include "capture/binlog/log_event.h"
#include "db/mysql/log_position.h"

namespace tailrace::capture::binlog {

// A place in a server's log, and what is needed to find it again.
struct Place {
  db::mysql::FilePosition at;
  std::uint32_t file_time = 0;  // When the file was begun, or 0. It tells a reset log from the old one.

  // Moves past `event`.
  void pass(const LogEvent& event, bool is_in_transaction);
};

// Lies between two transactions. It is stored with the rows before it.
struct Position {
  std::string server;  // The one for which `place` holds, if any.
  Place place;
  std::optional<Gtids> gtids;  // Unless a transaction had none.

  [[nodiscard]] std::string encode() const;
  static Position decode(std::string_view bytes);
};

}  // namespace tailrace::capture::binlog

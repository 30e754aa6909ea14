#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "capture/binlog/log_event.h"

namespace tailrace::capture::binlog {

// A statement that was logged as text. The text may hold passwords and values, so no message quotes it.
struct QueryEvent {
  struct Session {
    bool writes_utf8 = false;
    // MariaDB can log an ALTER when it starts, and again when it commits or rolls back.
    bool alters_nothing_yet = false;
  };

  std::string_view database;  // The one that was in use.
  std::string sql;
  std::int64_t ended_at = 0;  // In seconds since 1970.
  bool has_failed = false;
  std::string_view settings;

  // It borrows from the event.
  static QueryEvent parse(const LogEvent& event);
  [[nodiscard]] Session session() const;
};

}  // namespace tailrace::capture::binlog

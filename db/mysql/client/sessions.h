#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "db/database.h"

namespace tailrace::db::mysql {

// A row of the server's process list.
struct ListedSession {
  std::string id;
  std::string host;  // With the client's port.
  std::string command;
  std::int64_t seconds = 0;  // In its present state.
  std::string state;
  bool has_statement = false;
};

// All that our user may see.
[[nodiscard]] std::vector<ListedSession> list_sessions(
    const std::function<TextRows(const std::string&)>& query);

[[nodiscard]] std::vector<ListedSession> sessions_of(auto& connection) {
  return list_sessions([&](const std::string& sql) { return connection.query(sql); });
}

}  // namespace tailrace::db::mysql

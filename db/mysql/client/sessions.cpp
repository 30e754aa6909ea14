#include "db/mysql/client/sessions.h"

#include "base/text.h"
#include "db/mysql/client/errors.h"

namespace tailrace::db::mysql {

// MySQL 9 fails to fill the table while any session runs a statement with a character outside utf8mb3, such
// as an emoji. SHOW has no such trouble, but a proxy may answer it with its own list.
std::vector<ListedSession> list_sessions(const std::function<TextRows(const std::string&)>& query) {
  constexpr unsigned kCannotConvert = 3854;
  TextRows rows;
  try {
    rows = query(
        "SELECT ID, '', HOST, '', COMMAND, TIME, STATE, IF(INFO IS NULL, '', 'x') "
        "FROM information_schema.PROCESSLIST");
  } catch (const Error& error) {
    if (!has_code(error, kCannotConvert)) throw;
    rows = query("SHOW PROCESSLIST");
  }
  std::vector<ListedSession> sessions;
  sessions.reserve(rows.size());
  for (const auto& row : rows) {
    sessions.push_back({.id = row.at(0),
                        .host = row.at(2),
                        .command = row.at(4),
                        .seconds = parse_number<std::int64_t>(row.at(5)).value_or(0),
                        .state = row.at(6),
                        .has_statement = !row.at(7).empty()});
  }
  return sessions;
}

}  // namespace tailrace::db::mysql

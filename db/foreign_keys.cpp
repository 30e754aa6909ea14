#include "db/foreign_keys.h"

#include "db/database.h"

namespace tailrace::db {

std::vector<ForeignKey> Database::group_foreign_keys(const TextRows& rows) {
  std::vector<ForeignKey> keys;
  std::map<std::string, std::size_t> positions;
  for (const std::vector<std::string>& row : rows) {
    const auto [position, is_new] = positions.try_emplace(row[0], keys.size());
    if (is_new) keys.emplace_back().parent = {row[1], row[2]};
    keys[position->second].columns.push_back(row[3]);
    keys[position->second].referenced.push_back(row[4]);
  }
  return keys;
}

}  // namespace tailrace::db

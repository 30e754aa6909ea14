#include "db/roles/catalog.h"

#include <map>

#include "base/error.h"

namespace tailrace::db {

TableInfo Catalog::describe_query(const std::string& /*sql*/) {
  throw Error(Fault::kConfig, "this kind of database cannot be queried", "name a table instead");
}

std::optional<TableInfo> Catalog::find_table(const TableName& name) {
  std::vector<TableInfo> found = describe({name});
  if (found.empty()) return std::nullopt;
  return std::move(found.front());
}

std::vector<ForeignKey> Catalog::group_foreign_keys(const std::vector<std::vector<std::string>>& rows) {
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

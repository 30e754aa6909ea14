#include "db/mysql/storage.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace tailrace::db::mysql {

// InnoDB spells a table's name as that of a file, with codes such as @002d. MariaDB can spell ours alike.
// MySQL cannot, but has the plain name for the table's own tablespace, in a list that is slow to read.
StorageIds::StorageIds(Mysql& database) {
  const TextRows tables =
      database.query(fmt::format("SELECT NAME, TABLE_ID, SPACE, {} FROM information_schema.{} ORDER BY 2",
                                 database.is_mariadb() ? "0" : "/*!80029 TOTAL_ROW_VERSIONS + */ 0",
                                 database.is_mariadb() ? "INNODB_SYS_TABLES" : "INNODB_TABLES"));
  const auto has_code = [](const auto& table) { return table[0].find('@') != std::string::npos; };
  std::map<std::string, std::string> plain_names;
  if (!database.is_mariadb() && std::ranges::any_of(tables, has_code)) {
    for (const auto& row : database.query("SELECT SPACE, NAME FROM information_schema.INNODB_TABLESPACES"))
      plain_names[row[0]] = row[1];
  }
  const auto partition_at = [](const std::string& name) { return lower_case(name).find("#p#"); };
  for (const auto& table : tables) {
    std::string name = has_code(table) && plain_names.contains(table[2]) ? plain_names[table[2]] : table[0];
    if (partition_at(table[0]) != std::string::npos) name = name.substr(0, partition_at(name));
    parts_[name].push_back({table[1], table[3]});
  }
}

std::vector<StorageIds::Part> StorageIds::parts_of(Mysql& database, const TableName& table) const {
  if (parts_.empty()) return {};
  const auto as_file = [&](const std::string& name) {
    return fmt::format("CAST(CONVERT({} USING filename) AS BINARY)", database.literal(name));
  };
  const bool has_codes = std::ranges::any_of(table.space + table.table, [](char each) {
    return each != '_' && (each < '0' || each > '9') && (each < 'a' || each > 'z') &&
           (each < 'A' || each > 'Z');
  });
  const std::vector<std::string> names =
      database.is_mariadb() && has_codes
          ? database.query(fmt::format("SELECT {}, {}", as_file(table.space), as_file(table.table)))[0]
          : std::vector{table.space, table.table};
  const auto found = parts_.find(join(names, "/"));
  return found == parts_.end() ? std::vector<Part>() : found->second;
}

std::string StorageIds::of(Mysql& database, const TableName& table) const {
  std::string ids;
  for (const Part& part : parts_of(database, table)) ids += fmt::format("{}/{} ", part.id, part.row_versions);
  if (ids.empty()) return {};
  // A column is dropped and added in place. MySQL counts that; MariaDB has only its time.
  if (database.is_mariadb()) {
    ids +=
        database.query(fmt::format("SELECT max(CREATE_TIME) FROM information_schema.TABLES "
                                   "WHERE TABLE_SCHEMA = {} AND TABLE_NAME = {}",
                                   database.literal(table.space), database.literal(table.table)))[0][0];
  }
  return digest(ids);
}

std::vector<std::string> StorageIds::of_partitions(Mysql& database, const TableName& table) const {
  std::vector<std::string> ids;
  for (const Part& part : parts_of(database, table)) ids.push_back(part.id);
  return ids;
}

}  // namespace tailrace::db::mysql

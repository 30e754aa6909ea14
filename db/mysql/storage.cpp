#include "db/mysql/storage.h"

#include <fmt/core.h>

#include <algorithm>

#include "model/text.h"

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
    ids_[name] += fmt::format("{}/{} ", table[1], table[3]);
  }
}

std::string StorageIds::of(Mysql& database, const TableName& table) const {
  const auto as_file = [&](const std::string& name) {
    return fmt::format("CAST(CONVERT({} USING filename) AS BINARY)", database.literal(name));
  };
  std::string name = table.space + "/" + table.table;
  std::string
      altered_at;  // A column is dropped and added in place. MySQL counts that; MariaDB has only its time.
  if (database.is_mariadb()) {
    const std::vector<std::string> facts =
        database.query(fmt::format("SELECT {}, {}, (SELECT max(CREATE_TIME) FROM information_schema.TABLES "
                                   "WHERE TABLE_SCHEMA = {} AND TABLE_NAME = {})",
                                   as_file(table.space), as_file(table.table), database.literal(table.space),
                                   database.literal(table.table)))[0];
    name = facts[0] + "/" + facts[1];
    altered_at = facts[2];
  }
  const auto found = ids_.find(name);
  return found == ids_.end() ? "" : digest(found->second + altered_at);
}

}  // namespace tailrace::db::mysql

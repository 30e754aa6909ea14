#include "capture/binlog/layouts/catalog_reading.h"

#include <fmt/core.h>

#include "base/text.h"
#include "db/mysql/type_mapping.h"

namespace tailrace::capture::binlog {
namespace {

ColumnLayout shown_column(const std::vector<std::string>& row, bool is_mariadb) {
  ColumnLayout column = column_of_type(row[3], is_mariadb);
  column.name = row[2];
  if (column.has_charset()) column.charset = row[5].empty() ? "binary" : charset_named(row[5]);
  Type type = db::mysql::parse_type(row[4]);
  column.is_unsigned = type.is_unsigned;
  column.labels = std::move(type.labels);
  // MySQL spells a label of bytes in hex, which must not be taken for its text.
  if (row[4].find("(x'") != std::string::npos || row[4].find(",x'") != std::string::npos)
    column.labels.assign(column.labels.size(), "?");
  return column;
}

void read_space(db::mysql::Mysql& database, const std::string& space,
                const std::vector<std::string>& literals, Layouts& layouts) {
  const std::string where =
      fmt::format("WHERE TABLE_SCHEMA = {} AND TABLE_NAME {} ({})", database.literal(space),
                  literals.size() == 1 ? "=" : "IN", join(literals));
  for (const auto& row :
       database.query("SELECT TABLE_NAME, ORDINAL_POSITION, COLUMN_NAME, DATA_TYPE, COLUMN_TYPE, "
                      "CHARACTER_SET_NAME FROM information_schema.COLUMNS " +
                      where + " ORDER BY ORDINAL_POSITION")) {
    // A gap is a column without a grant, or MySQL's generated key where the server is set to hide it.
    std::vector<ColumnLayout>& columns = layouts[{space, row[0]}].columns;
    columns.resize(parse_number<std::size_t>(row[1]).value_or(1) - 1);
    columns.push_back(shown_column(row, database.is_mariadb()));
  }
  // The time is read last, so that it is no older than the columns.
  for (const auto& row :
       database.query("SELECT TABLE_NAME, TABLE_COLLATION, FLOOR(UNIX_TIMESTAMP(CREATE_TIME)) "
                      "FROM information_schema.TABLES " +
                      where)) {
    const auto found = layouts.find({space, row[0]});
    if (found == layouts.end()) continue;
    found->second.charset = charset_named(row[1]);
    found->second.changed_at = parse_number<std::int64_t>(row[2]).value_or(0);
  }
}

}  // namespace

CatalogReading CatalogReading::take(db::mysql::Mysql& database, const std::set<TableName>& tables) {
  std::map<std::string, std::vector<std::string>> by_space;
  for (const TableName& table : tables) by_space[table.space].push_back(database.literal(table.table));
  CatalogReading reading{.from = log_end(database)};
  for (const auto& [space, literals] : by_space) read_space(database, space, literals, reading.layouts);
  std::erase_if(reading.layouts, [&](const auto& each) { return !tables.contains(each.first); });
  reading.until = log_end(database);
  return reading;
}

std::int64_t server_time(db::mysql::Mysql& database) {
  return parse_number<std::int64_t>(database.query("SELECT UNIX_TIMESTAMP()").at(0).at(0)).value_or(0);
}

}  // namespace tailrace::capture::binlog

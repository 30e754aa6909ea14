// Reads SHOW CREATE TABLE, because MariaDB's information_schema hides a foreign key's actions from a user who
// may only read.

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <span>

#include "base/text.h"
#include "db/mysql/client/errors.h"
#include "db/mysql/database.h"
#include "db/mysql/words.h"

namespace tailrace::db::mysql {
namespace {

std::vector<std::string> take_columns(Words& words) {
  std::vector<std::string> columns;
  while (words.take({"(", ","})) columns.push_back(lower_case(words.next()));
  words.take({")"});
  return columns;
}

// InnoDB treats SET DEFAULT as it does RESTRICT.
ForeignKey::Action take_action(Words& words) {
  using enum ForeignKey::Action;
  if (words.take({"cascade"})) return kCascade;
  words.take({"set", "no"});
  return lower_case(words.next()) == "null" ? kSetNull : kNone;
}

// From the list of its columns on.
ForeignKey take_key(Words& words, const std::string& space) {
  ForeignKey key{.columns = take_columns(words)};
  words.take({"references"});
  key.parent = {space, words.next()};
  if (words.take({"."})) key.parent = {key.parent.table, words.next()};
  key.referenced = take_columns(words);
  while (words.take({"on"})) {
    ForeignKey::Action& action = lower_case(words.next()) == "delete" ? key.on_delete : key.on_update;
    action = take_action(words);
  }
  return key;
}

// In few round trips. Those that it cannot read are left out.
std::map<TableName, std::string> read_definitions(Mysql& database, std::span<const TableName> tables) {
  constexpr std::size_t kMostBytesPerStatement = 600;
  const std::size_t most = std::max<std::size_t>(1, database.room_beside(0) / kMostBytesPerStatement);
  std::map<TableName, std::string> definitions;
  while (tables.size() > 1) {
    std::vector<std::string> statements;
    for (const TableName& table : tables.first(std::min(most, tables.size())))
      statements.push_back("SHOW CREATE TABLE " + database.quote_table(table));
    const std::vector<TextRows> results = database.connection().query_until_error(join(statements, ";"));
    for (std::size_t at = 0; at < results.size(); ++at) definitions[tables[at]] = results[at].at(0).at(1);
    tables = tables.subspan(std::min(results.size() + 1, statements.size()));
  }
  return definitions;
}

std::set<TableName> with_ancestors(std::vector<TableName> open,
                                   const std::map<TableName, std::set<TableName>>& parents) {
  std::set<TableName> found;
  while (!open.empty()) {
    const TableName table = std::move(open.back());
    open.pop_back();
    if (!found.insert(table).second || !parents.contains(table)) continue;
    open.insert(open.end(), parents.at(table).begin(), parents.at(table).end());
  }
  return found;
}

}  // namespace

// The list leaves out the keys on columns that the user may not read. The caller asks for the definitions of
// these tables and their ancestors next, so those are read together here.
std::set<TableName> Mysql::with_silent_foreign_keys(const std::vector<TableName>& tables) {
  const Grants granted = grants();
  std::set<TableName> found;
  std::set<std::string> spaces;
  for (const TableName& table : tables) {
    spaces.insert(table.space);
    if (!granted.has("SELECT", table)) found.insert(table);
  }
  std::map<TableName, std::set<TableName>> parents;
  for (const std::string& space : spaces) {
    for (const auto& row : query("SELECT TABLE_NAME, REFERENCED_TABLE_SCHEMA, REFERENCED_TABLE_NAME FROM "
                                 "information_schema.KEY_COLUMN_USAGE WHERE "
                                 "REFERENCED_TABLE_NAME IS NOT NULL AND TABLE_SCHEMA = " +
                                 literal(space))) {
      found.insert({space, row[0]});
      parents[{space, row[0]}].insert(resolve({row[1], row[2]}));
    }
  }
  std::vector<TableName> children = tables;
  std::erase_if(children, [&](const TableName& table) { return !found.contains(table); });
  const std::set<TableName> wanted = with_ancestors(std::move(children), parents);
  read_definitions_ = read_definitions(*this, std::vector(wanted.begin(), wanted.end()));
  return found;
}

ForeignKeys Mysql::silent_foreign_keys(const TableName& table) {
  constexpr unsigned kNoSuchDatabase = 1049;
  constexpr unsigned kTableDenied = 1142;
  constexpr unsigned kNoSuchTable = 1146;
  std::string definition;
  try {
    const auto read = read_definitions_.extract(table);
    definition = read ? read.mapped() : query("SHOW CREATE TABLE " + quote_table(table)).at(0).at(1);
  } catch (const Error& error) {
    if (has_code(error, kNoSuchTable) || has_code(error, kNoSuchDatabase)) return {.table_exists = false};
    if (!has_code(error, kTableDenied)) throw;
    // Any privilege on the whole table will do, and this one shows no rows.
    return {.missing_grant =
                fmt::format("GRANT REFERENCES ON {} TO {}", quote_table(table), grants().account())};
  }
  ForeignKeys found;
  for (Words words(definition); !words.done();) {
    if (words.take({"foreign"}) && words.take({"key"})) {
      ForeignKey& key = found.keys.emplace_back(take_key(words, table.space));
      key.parent = resolve(key.parent);
    } else if (words.take({"system"}) && words.take({"versioning"})) {
      found.keeps_history = true;
    } else {
      words.next();
    }
  }
  return found;
}

void Mysql::enforce_foreign_keys(bool enforces) {
  execute(enforces ? "SET foreign_key_checks = 1" : "SET foreign_key_checks = 0");
}

std::vector<ForeignKey> Mysql::foreign_keys(const TableName& table) {
  return group_foreign_keys(query(
      fmt::format("SELECT CONSTRAINT_NAME, REFERENCED_TABLE_SCHEMA, REFERENCED_TABLE_NAME, COLUMN_NAME, "
                  "REFERENCED_COLUMN_NAME FROM information_schema.KEY_COLUMN_USAGE "
                  "WHERE REFERENCED_TABLE_NAME IS NOT NULL AND TABLE_SCHEMA = {} AND TABLE_NAME = {}",
                  literal(table.space), literal(table.table))));
}

}  // namespace tailrace::db::mysql

// Creates targets.

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "db/mysql/client/errors.h"
#include "db/mysql/column_types.h"
#include "db/mysql/surrogate_key.h"

namespace tailrace::db::mysql {
namespace {

// Without NULL, a TIMESTAMP may be taken for NOT NULL and get the time of each update.
std::string nullable_unless_key(const std::string& type, bool is_key) {
  return is_key ? type : type + " NULL";
}

// Returns false if the rows could outgrow a page, and the server therefore refuses.
bool try_create(Mysql& database, const std::string& sql) {
  constexpr unsigned kRowTooLarge = 1118;
  try {
    database.execute(sql + std::string(database.dialect().traits().table_options));
    return true;
  } catch (const Error& error) {
    if (!has_code(error, kRowTooLarge)) throw;
    return false;
  }
}

// A name has at most 64 characters, none of four bytes, and no space at its end.
bool is_allowed_name(std::string_view name) {
  constexpr std::ptrdiff_t kLongestName = 64;
  const auto starts_character = [](unsigned char each) { return (each & 0xc0U) != 0x80U; };
  return std::ranges::count_if(name, starts_character) <= kLongestName &&
         std::ranges::none_of(name, [](unsigned char each) { return each >= 0xf0U; }) &&
         (name.empty() || std::isspace(static_cast<unsigned char>(name.back())) == 0);
}

bool is_innodb_column(std::string_view name) {
  const std::string lower = lower_case(name);
  return lower == "db_row_id" || lower == "db_trx_id" || lower == "db_roll_ptr" || lower == "fts_doc_id";
}

void create_one(Mysql& database, const NewTable& table) {
  const TableName& name = table.name;
  const Schema& schema = table.schema;
  // IF NOT EXISTS alone would still need the right to create the database.
  const std::string find_space = "SELECT 1 FROM information_schema.SCHEMATA WHERE SCHEMA_NAME = " +
                                 database.literal(database.resolve(name).space);
  if (!name.space.empty() && database.cache().ask(find_space).empty()) {
    database.execute("CREATE DATABASE IF NOT EXISTS " + database.quote(name.space));
    database.cache().forget_answer(find_space);
  }
  const bool adds_key = schema.key.empty() && wants_surrogate_key(database);
  const auto sql = [&](int short_text_bytes) {
    const std::vector<std::string> types = column_types(database, schema, short_text_bytes);
    std::string create = dialect().create_table(name, schema, [&](std::size_t position) {
      return nullable_unless_key(types[position], schema.is_key(position));
    });
    if (adds_key) create.insert(create.size() - 1, ", " + surrogate_key_definition());
    if (!table.null_column.empty()) {
      create.insert(create.size() - 1,
                    fmt::format(", INDEX {}{} ({}, {})", kNullsIndexPrefix, random_id(),
                                database.quote_all(table.null_key), database.quote(table.null_column)));
    }
    return create;
  };
  if (try_create(database, sql(kShortTextBytes)) || try_create(database, sql(0))) return;
  // Strict mode refuses a table in which some row might not fit. Without it, only such a row is refused.
  const Grants granted = database.grants();
  if (!database.is_mariadb() && !granted.has("SUPER") && !granted.has("SYSTEM_VARIABLES_ADMIN"))
    granted.demand({"SESSION_VARIABLES_ADMIN"}, {}, "create a table with this many columns");
  database.execute("SET innodb_strict_mode = OFF");
  const bool is_created = try_create(database, sql(0));
  database.execute("SET innodb_strict_mode = DEFAULT");
  if (!is_created)
    throw Error(Fault::kOperatorAction, "its rows are too wide for the target", "exclude some columns");
}

}  // namespace

NameRules Mysql::name_rules() const {
  return {.allows = is_allowed_name,
          .folds_tables = folds_names_,
          .folds_columns = true,
          .reserves_column = is_innodb_column};
}

std::vector<std::string> Mysql::types_for(const Schema& schema) {
  return column_types(*this, schema, kShortTextBytes);
}

void Mysql::create_table(const TableName& name, const Schema& schema) {
  create_one(*this, {.name = name, .schema = schema});
}

// Each is a transaction of its own, which takes the server about as long as a round trip would.
void Mysql::create_tables(std::span<const NewTable> tables) {
  for (const NewTable& table : tables) {
    try {
      create_one(*this, table);
    } catch (const Error& error) {
      if (error.fault() == Fault::kTransient) throw;
    }
  }
}

}  // namespace tailrace::db::mysql

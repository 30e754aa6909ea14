// Alters a target by one statement, which the server makes whole or not at all.

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "db/mysql/alter/staging.h"
#include "db/mysql/alter/table_text.h"
#include "db/mysql/client/errors.h"
#include "db/mysql/surrogate_key.h"
#include "db/mysql/type_mapping.h"
#include "model/row_id.h"

namespace tailrace::db::mysql {
namespace {

constexpr std::string_view kNotNull = " NOT NULL";

bool is_among(const std::vector<std::string>& names, const std::string& name) {
  return std::ranges::count(names, name) > 0;
}

class AlterStatement {
 public:
  AlterStatement(Mysql& database, const TableInfo& table, const Schema& schema, const Alteration& change)
      : database_(database),
        table_(table),
        key_(schema.key_names()),
        change_(change),
        text_(database, table),
        relaxed_(change.relaxed) {
    const std::vector<std::string> types = database.types_for(schema);
    for (std::size_t at = 0; at < types.size(); ++at) wanted_[schema.columns[at].name] = types[at];
    for (const ColumnInfo& column : table.columns) survey(column);
  }

  [[nodiscard]] bool changes_columns() const {
    return !retyped_.empty() || !change_.renamed.empty() || !change_.added.empty() || change_.has_new_key;
  }

  // The server lets no column of a foreign key go, nor be of another kind than the one at its other end.
  void check_foreign_keys() {
    const auto is_string = [](const std::string& type) {
      return type.starts_with("var") || type.starts_with("char");
    };
    std::vector<std::string> names;
    for (const ColumnInfo& column : table_.columns) {
      const auto type = retyped_.find(change_.new_name(column.name));
      if (remade_.contains(column.name) || (type != retyped_.end() && !is_string(type->second)))
        names.push_back(database_.literal(column.name));
    }
    if (names.empty()) return;
    const TextRows keys = database_.query(fmt::format(
        "SELECT TABLE_SCHEMA, TABLE_NAME, CONSTRAINT_NAME FROM information_schema.KEY_COLUMN_USAGE WHERE "
        "REFERENCED_TABLE_NAME IS NOT NULL AND (TABLE_SCHEMA = {0} AND TABLE_NAME = {1} AND COLUMN_NAME IN "
        "({2}) OR "
        "REFERENCED_TABLE_SCHEMA = {0} AND REFERENCED_TABLE_NAME = {1} AND REFERENCED_COLUMN_NAME IN ({2}))",
        database_.literal(table_.name.space), database_.literal(table_.name.table), join(names)));
    if (keys.empty()) return;
    const TableName owner{keys[0][0], keys[0][1]};
    const std::string alter = "ALTER TABLE " + database_.quote_table(owner);
    const std::string name = database_.quote(keys[0][2]);
    const std::string create = database_.query("SHOW CREATE TABLE " + database_.quote_table(owner))[0][1];
    std::string line = create.substr(std::min(create.find("CONSTRAINT " + name), create.size()));
    line.resize(std::min({line.find(",\n"), line.find('\n'), line.size()}));
    throw cannot_follow(fmt::format("foreign key {} of table {}", keys[0][2], owner.text()),
                        "the server demands the same type at both of its ends",
                        fmt::format("{} DROP FOREIGN KEY {}", alter, name),
                        fmt::format("{} ADD {}", alter, line));
  }

  void run() {
    for (const Replacement& each : change_.replaced) {
      if (!stage(database_, table_, change_, each)) continue;
      if (each.must_convert) throw inexact_conversion(each);
      if (!is_among(key_, each.name)) relaxed_.push_back(each.name);
    }
    try {
      send(clauses(true));
    } catch (const Error& error) {  // A default or the like may not suit the new type.
      if (change_.replaced.empty() || error.fault() == Fault::kTransient) throw;
      send(clauses(false));
    }
  }

 private:
  void survey(const ColumnInfo& column) {
    const std::string& name = change_.new_name(column.name);
    const Replacement* const replacement = change_.replacement(name);
    if (is_among(change_.widened, name)) bound_if_unique(column, wanted_.at(name));
    const bool widens =
        is_among(change_.widened, name) && should_widen(column.type, parse_type(wanted_.at(name)));
    if (replacement != nullptr) retyped_[name] = replacement->type;
    if (widens || joins_key(column)) retyped_[name] = wanted_.at(name);
    if (replacement != nullptr || change_.move_of(name) != nullptr || text_.is_computed_from(column, remade_))
      remade_.insert(column.name);
    if (remade_.contains(column.name) || (widens && is_unbounded(wanted_.at(name))))
      reindexed_.insert(column.name);
  }

  // Only MariaDB can keep a string of unlimited length unique. A longer value is rejected, and never cut.
  void bound_if_unique(const ColumnInfo& column, std::string& type) const {
    const auto has_it = [&](const UniqueKey& key) {
      return !key.primary && is_among(key.columns, column.name);
    };
    if (database_.is_mariadb() || !is_unbounded(type) || std::ranges::none_of(table_.keys, has_it)) return;
    const std::size_t end = std::min(type.find(' '), type.size());
    type.replace(0, end, type.substr(0, end).ends_with("text") ? "varchar(255)" : "varbinary(255)");
  }

  // A key cannot have a text of unlimited length.
  [[nodiscard]] bool joins_key(const ColumnInfo& column) const {
    return change_.has_new_key && is_among(key_, change_.new_name(column.name)) && is_unbounded(column.cast);
  }

  void send(std::vector<std::string> all) {
    if (all.empty()) return;
    if (!remade_.empty()) all.emplace_back("ALGORITHM = COPY");
    run_alter(database_, table_.name, join(all));
  }

  std::string clause_for_new_key() {
    if (!key_.empty()) return fmt::format("ADD PRIMARY KEY ({})", database_.quote_all(key_));
    return wants_surrogate_key(database_) ? "ADD " + surrogate_key_definition() : "";
  }

  std::vector<std::string> clauses(bool keeps_attributes) {
    std::vector<std::string> all;
    if (change_.has_new_key && !table_.keys.empty() && table_.keys[0].primary)
      all.emplace_back("DROP PRIMARY KEY");
    std::string position = "FIRST";
    for (const ColumnInfo& column : table_.columns) {
      const std::string& name = change_.new_name(column.name);
      const Move* const move = change_.move_of(name);
      if (column.name.starts_with(kStagingPrefix)) continue;
      if ((move != nullptr && move->drops) || (change_.has_new_key && column.name == kSurrogateKey)) {
        all.push_back("DROP " + database_.quote(column.name));
        continue;
      }
      if (move == nullptr) all.push_back(clause_for(column, position, keeps_attributes));
      position = "AFTER " + database_.quote(move != nullptr ? column.name : name);
    }
    for (const Replacement& each : change_.replaced) {
      if (!each.copy.empty())
        all.push_back(
            fmt::format("RENAME COLUMN {} TO {}", staged_name(each.copy), database_.quote(each.copy)));
    }
    // Without NULL, a TIMESTAMP may be taken for NOT NULL and get the time of each update.
    for (const std::string& name : change_.added)
      all.push_back(fmt::format("ADD {} {}{}", database_.quote(name), wanted_.at(name),
                                is_among(key_, name) ? "" : " NULL"));
    if (change_.has_new_key) all.push_back(clause_for_new_key());
    std::ranges::move(text_.remake_on(reindexed_, change_, retyped_), std::back_inserter(all));
    std::erase(all, "");
    return all;
  }

  std::string clause_for(const ColumnInfo& column, const std::string& position, bool keeps_attributes) {
    const std::string& name = change_.new_name(column.name);
    const std::string old = database_.quote(column.name);
    const bool is_replaced = change_.replacement(name) != nullptr;
    const std::string definition =
        definition_of(column, !is_replaced || (keeps_attributes && !column.generated));
    if (is_replaced)
      return fmt::format("DROP {}, CHANGE {} {} {}", old, staged_name(name), definition, position);
    if (remade_.contains(column.name)) return fmt::format("DROP {}, ADD {} {}", old, definition, position);
    if (retyped_.contains(name) || is_among(relaxed_, name))
      return fmt::format("CHANGE {} {}", old, definition);
    return name == column.name ? "" : fmt::format("RENAME COLUMN {} TO {}", old, database_.quote(name));
  }

  std::string definition_of(const ColumnInfo& column, bool keeps_attributes) {
    const std::string& name = change_.new_name(column.name);
    const bool is_new_to_key =
        column.nullable && is_among(key_, name) && change_.replacement(name) != nullptr;
    std::string attributes = keeps_attributes ? with_successors(text_.attributes(column), change_)
                                              : text_.plain_attributes(column);
    if (is_among(relaxed_, name) && attributes.starts_with(kNotNull))
      attributes.replace(0, kNotNull.size(), " NULL");
    if (joins_key(column) || is_new_to_key) attributes = kNotNull;
    return fmt::format("{} {}{}", database_.quote(name),
                       retyped_.contains(name) ? retyped_.at(name) : column.type.declared, attributes);
  }

  Mysql& database_;
  const TableInfo& table_;
  std::vector<std::string> key_;
  const Alteration& change_;
  TableText text_;
  std::vector<std::string> relaxed_;
  std::map<std::string, std::string> wanted_;  // These two hold types by new name.
  std::map<std::string, std::string> retyped_;
  std::set<std::string>
      remade_;  // By present name: the columns that are replaced, moved or computed from those.
  std::set<std::string> reindexed_;  // Those, and the others whose indexes are made again.
};

void drop_staged_if_possible(Mysql& database, const TableName& table) {
  try {
    database.execute("UNLOCK TABLES");
    drop_staged(database, table);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the next alteration drops them.
  }
}

// Each unique key must have the partitioning columns, and an upsert needs one on the row id alone.
void check_takes_row_ids(Mysql& database, const TableName& table) {
  if (database
          .query(fmt::format("SELECT 1 FROM information_schema.TABLES WHERE TABLE_SCHEMA = {} AND "
                             "TABLE_NAME = {} AND CREATE_OPTIONS LIKE '%partitioned%'",
                             database.literal(table.space), database.literal(table.table)))
          .empty())
    return;
  throw Error(Fault::kOperatorAction,
              "the table has no key, and a partitioned target cannot take its row id for one",
              fmt::format("ALTER TABLE {} REMOVE PARTITIONING", database.quote_table(table)));
}

}  // namespace

void Mysql::alter_table(const TableInfo& table, const Schema& schema, const Alteration& change) {
  AlterStatement statement(*this, table, schema, change);
  statement.check_foreign_keys();
  if (change.has_leftovers) drop_staged(*this, table.name);
  if (change.replaced.empty()) {
    statement.run();
    return;
  }
  // What another shard wrote to the old column after its values were staged would be lost.
  const bool is_shared = !schema.shard.empty();
  if (is_shared) {
    grants().demand({"LOCK TABLES"}, table.name, "lock table " + table.name.text());
    execute_impatiently(fmt::format("LOCK TABLES {} WRITE", quote_table(table.name)),
                        std::chrono::seconds(2));
  }
  try {
    statement.run();
  } catch (const Error&) {
    drop_staged_if_possible(*this, table.name);
    throw;
  }
  if (is_shared) execute("UNLOCK TABLES");
}

void Mysql::check_alteration(const TableInfo& table, const Schema& schema, const Alteration& change) {
  AlterStatement statement(*this, table, schema, change);
  if (statement.changes_columns()) grants().demand({"ALTER"}, table.name, "alter table " + table.name.text());
  if (change.has_new_key && is_numbered(schema)) check_takes_row_ids(*this, table.name);
  statement.check_foreign_keys();
  view_updates(table, change);
}

// There are no partial indexes, but NULL can be looked up like a value.
void Mysql::index_nulls(const TableInfo& table, const std::vector<std::string>& key,
                        const std::string& column) {
  std::string columns = "(";  // As the server spells them.
  for (const std::string& name : key) columns += quote(name) + ",";
  columns += quote(column) + ")";
  const auto has_index = [&] {
    const TextRows shown = cache().ask_each(table, "definition", [&](const TableInfo& each) {
      return "SHOW CREATE TABLE " + quote_table(each.name);
    });
    return shown[0][1].find("` " + columns) != std::string::npos;
  };
  // Another shard may have made it since the cache has asked.
  if (has_index() || (cache().forget(table.name) && has_index())) return;
  run_alter(*this, table.name, fmt::format("ADD INDEX {}{} {}", kNullsIndexPrefix, random_id(), columns));
}

}  // namespace tailrace::db::mysql

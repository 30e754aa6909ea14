// Triggers that record the keys of changed rows in a delta table, one per captured table.
//
// The delta table has no constraint and its columns no type, so an insert into it cannot fail the
// application's statement, and keys keep their exact values.

#include <fmt/core.h>
#include <sqlite3.h>

#include <algorithm>
#include <thread>

#include "base/bytes.h"
#include "base/text.h"
#include "db/sqlite/conflicts.h"
#include "db/sqlite/database.h"
#include "db/sqlite/schema_objects.h"

namespace tailrace::db::sqlite {
namespace {

// SQLite has one writer at a time, so ids become visible in order, and "up to the last id" is exactly
// what was consumed.
class Delta final : public DeltaTable {
 public:
  Delta(Sqlite& database, const std::string& name, std::string installation)
      : database_(database), name_(database.quote(name)), installation_(std::move(installation)) {}

  std::vector<std::string> peek(std::size_t limit) override {
    std::vector<std::string> keys;
    peeked_.clear();
    Statement entries(database_, fmt::format("SELECT * FROM {} WHERE id > {} ORDER BY id LIMIT {}", name_,
                                             consumed_, limit));
    entries.run([&] {
      peeked_.push_back(entries.value(0).number);
      entries.encode(keys.emplace_back(), 1);
      return true;
    });
    return keys;
  }

  void consume(std::size_t count) override {
    if (count > 0) consumed_ = peeked_[count - 1];
  }

  [[nodiscard]] std::string bookmark() const override { return bookmark_of(consumed_); }

  bool has_lost(std::string_view bookmark) override {
    ByteReader in(bookmark);
    return !in.done() && in.string() == digest(installation_) &&
           bookmark_of(in.fixed<std::int64_t>()) != bookmark;
  }

  // Once the table is empty, SQLite hands out the same ids again.
  void purge() override {
    if (consumed_ > 0)
      database_.execute(fmt::format("DELETE FROM {} WHERE id <= {}", name_, std::exchange(consumed_, 0)));
  }

 private:
  [[nodiscard]] std::string bookmark_of(std::int64_t id) const {
    std::string key;
    Statement entry(database_, fmt::format("SELECT * FROM {} WHERE id = {}", name_, id));
    entry.run([&] {
      entry.encode(key, 1);
      return false;
    });
    std::string bookmark;
    put_string(bookmark, digest(installation_));
    put_fixed(bookmark, id);
    return bookmark + key;
  }

  Sqlite& database_;
  std::string name_;
  std::string installation_;
  std::int64_t consumed_ = 0;
  std::vector<std::int64_t> peeked_;
};

class SqliteTriggers final : public Triggers {
 public:
  SqliteTriggers(Sqlite& database, std::string_view owner)
      : database_(database), names_(owner), objects_(database) {}

  std::string check(const TableInfo& /*table*/) override { return {}; }
  [[nodiscard]] bool commits_in_order() const override { return true; }

  // A transaction that has read cannot go on to write once another connection has written or is writing.
  // Some readers never end, such as a backup's. After one such, we do not wait again until it has ended.
  void give_way() override {
    const Clock::time_point deadline = Clock::now() + (has_lasting_reader_ ? Duration(0) : Duration(2000));
    for (has_lasting_reader_ = has_readers(); has_lasting_reader_ && Clock::now() < deadline;
         has_lasting_reader_ = has_readers())
      std::this_thread::sleep_for(Duration(1));
  }

  Installation install(const TableInfo& table, const Schema& schema) override {
    const std::string delta = names_.delta(table.name);
    TableObjects found = objects_.of(table, delta);
    const SqlByName wanted = triggers_for(table, schema, delta, found.indexes);
    SqlByName triggers = found.ours;
    std::string definition = triggers[delta];
    triggers.erase(delta);
    // A change to the table may have changed its rows. A newer trigger fires before ours, and can skip them.
    std::string all_sql;
    for (const auto& [name, sql] : found.definitions) all_sql += sql;
    const std::string surroundings = digest(all_sql);
    if (definition.find(surroundings) == std::string::npos || triggers != wanted) {
      std::string columns;
      for (std::size_t at = 0; at < schema.key.size(); ++at) columns += fmt::format(", k{}", at);
      definition = fmt::format("CREATE TABLE {} (id INTEGER PRIMARY KEY{} /* {} {} */)", delta, columns,
                               random_id(), surroundings);
      std::vector<std::string> statements = removal(found.ours);
      statements.push_back(definition);
      for (const auto& [name, sql] : wanted) statements.push_back(sql);
      run(statements);
      found = objects_.of(table, delta);
    }
    // SQLite has no TRUNCATE. But a copy that takes the table's place may be given its triggers, ours too.
    // And a last column that is dropped and added again leaves the same SQL.
    return {.id = definition,
            .storage = found.root_page + " " + found.changes,
            .delta = std::make_unique<Delta>(database_, delta, definition)};
  }

  void remove_except(const std::vector<TableName>& tables) override {
    const auto is_stray = names_.is_stray(tables);
    objects_.forget();
    SqlByName unwanted = objects_.named(names_.prefix());
    std::erase_if(unwanted, [&](const auto& object) { return !is_stray(object.first); });
    if (!unwanted.empty()) run(removal(unwanted));
  }

 private:
  // Those of other processes. Only a file in WAL mode tells of them.
  [[nodiscard]] bool has_readers() const {
    int has_some = 0;
    sqlite3_file_control(database_.handle(), "main", SQLITE_FCNTL_EXTERNAL_READER, &has_some);
    return has_some != 0;
  }

  void run(const std::vector<std::string>& statements) {
    if (!may_run({fmt::format("BEGIN IMMEDIATE;\n{};\nCOMMIT", join(statements, ";\n"))})) return;
    give_way();
    Transaction transaction(database_);
    for (const std::string& sql : statements) database_.execute(sql);
    transaction.commit();
  }

  [[nodiscard]] std::vector<std::string> removal(const SqlByName& unwanted) const {
    std::vector<std::string> statements;
    for (const auto& [name, sql] : unwanted) {
      statements.push_back(fmt::format("DROP {} IF EXISTS {}",
                                       sql.starts_with("CREATE TABLE") ? "TABLE" : "TRIGGER",
                                       database_.quote(name)));
    }
    return statements;
  }

  SqlByName triggers_for(const TableInfo& table, const Schema& schema, const std::string& delta,
                         const SqlByName& indexes) {
    const std::string name = database_.quote_table(table.name);
    const std::string old_key = database_.quote_all(schema.key_names(), "OLD.");
    const std::string new_key = database_.quote_all(schema.key_names(), "NEW.");
    const auto record = [&](const std::string& keys) {
      return fmt::format("INSERT INTO {} SELECT NULL, {}; ", delta, keys);
    };
    SqlByName triggers;
    const auto add = [&](std::string_view suffix, std::string_view event, const std::string& body) {
      const std::string trigger = fmt::format("{}_{}", delta, suffix);
      triggers[trigger] = fmt::format("CREATE TRIGGER {} {} ON {} BEGIN {}END", trigger, event, name, body);
    };
    add("ai", "AFTER INSERT", record(new_key));
    add("ad", "AFTER DELETE", record(old_key));
    std::vector<std::string> moved;
    for (const std::string& column : schema.key_names()) {
      moved.push_back(
          fmt::format("NEW.{0} IS NOT OLD.{0} COLLATE BINARY OR typeof(NEW.{0}) <> typeof(OLD.{0})",
                      database_.quote(column)));
    }
    add("au", "AFTER UPDATE", record(old_key + " WHERE " + join(moved, " OR ")) + record(new_key));

    // REPLACE removes the rows in its way and fires no trigger for them, so they are recorded beforehand.
    // A table named "new" would hide the row NEW.
    const std::string rows = lower_case(table.name.table) == "new" ? name + " AS t" : name;
    std::string displaced;
    for (const std::string& conflict : replace_conflicts(database_, table, schema, indexes)) {
      displaced +=
          record(fmt::format("{} FROM {} WHERE {}", database_.quote_all(schema.key_names()), rows, conflict));
    }
    if (!displaced.empty()) {
      add("bi", "BEFORE INSERT", displaced);
      add("bu", "BEFORE UPDATE", displaced);
    }
    return triggers;
  }

  Sqlite& database_;
  TriggerNames names_;
  SchemaObjects objects_;
  bool has_lasting_reader_ = false;
};

}  // namespace

std::unique_ptr<Triggers> Sqlite::triggers(std::string_view owner) {
  return std::make_unique<SqliteTriggers>(*this, owner);
}

}  // namespace tailrace::db::sqlite

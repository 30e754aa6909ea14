// Three triggers per table, which record the keys of changed rows in a delta table. A table whose changes
// cascade into a captured one gets up to two more, which record only the kind of change.
//
// They must not fail the application's write. So they catch what a change to the table can cause: an unknown
// column, a key that no longer fits, a missing delta table or privilege. They then record NULLs if they can.

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "db/mysql/database.h"
#include "db/mysql/log_position.h"
#include "db/mysql/online_ddl.h"
#include "db/mysql/storage.h"

namespace tailrace::db::mysql {
namespace {

constexpr std::string_view kCaught = "1054, 1142, 1143, 1146, 1264, 1265, 1292, 1366, 1406";
// For our own tables, which no trigger uses at that time.
constexpr std::chrono::seconds kPatience(2);

class MysqlTriggers final : public Triggers {
 public:
  MysqlTriggers(Mysql& database, std::string_view owner) : database_(database), names_(owner) {}

  std::string check(const TableInfo& table) override {
    const Survey& found = survey();
    if (!creates() && !found.grants.has("TRIGGER", table.name))
      throw needs_administrator("its triggers are hidden from this user");
    found.grants.demand({"TRIGGER", "SELECT"}, table.name, "put triggers on the table");
    if (creates())
      found.grants.demand({"CREATE", "DROP", "SELECT", "INSERT", "UPDATE", "DELETE"},
                          {.space = database_.default_space()}, "keep delta tables");
    if (creates() && found.needs_super && !found.grants.has("SUPER")) {
      throw Error(Fault::kOperatorAction,
                  "with the binary log on, the server lets only SUPER users create triggers",
                  "SET GLOBAL log_bin_trust_function_creators = ON; set it in the option file too");
    }
    if (!storage_of(table.name).empty()) return {};
    // Such a table keeps a row whose entry is rolled back. With GTIDs, MySQL even refuses to write both.
    database_.check_has_transactions(table.name);
    if (found.is_replica)
      return "the server is a replica, and replicated rows fire no trigger; they are found only by "
             "sweep_every";
    return "a TRUNCATE is found only by sweep_every" +
           (found.grants.has("PROCESS") ? "" : "; to see it at once, " + found.grants.statement({"PROCESS"}));
  }

  // A trigger runs with its definer's privileges, and no handler can catch that the definer is gone.
  std::string warning() override {
    std::set<std::string> definers;
    for (const auto& [name, trigger] : survey().triggers) definers.insert(trigger.definer);
    if (definers.empty() && !creates()) return {};
    if (definers.empty()) definers.insert(database_.query("SELECT CURRENT_USER()")[0][0]);
    const std::string grant = creates() ? grant_to_see_locks(database_) : "";
    return fmt::format(
        "our triggers run as {}, so dropping or renaming that user, or revoking its TRIGGER privilege, would "
        "fail the application's writes; remove the triggers first, with `tailrace teardown`{}",
        join(std::vector(definers.begin(), definers.end()), " and "),
        grant.empty() ? "" : ". To let Tailrace see open transactions before it changes triggers, " + grant);
  }

  // LOCK TABLES takes in all that the triggers write to.
  [[nodiscard]] bool shares_locks() const override { return true; }

  Installation install(const TableInfo& table, const Schema& schema) override {
    const TableName name{database_.default_space(), names_.delta(table.name)};
    Installation installed = put_in_place(table.name, name, schema, for_keys(schema, name));
    installed.storage = storage_of(table.name);
    return installed;
  }

  Installation watch(const TableName& ancestor, const RowChanges& changes) override {
    const TableName name{database_.default_space(), names_.delta(as_ancestor(ancestor))};
    const Schema entry{.columns = {{.type = {.kind = Kind::kInt}}}, .key = {0}};
    return put_in_place(ancestor, name, entry, for_changes(changes, name));
  }

  std::string grant_to_watch(const TableName& ancestor) override {
    const Grants& grants = survey().grants;
    std::vector<std::string> missing = {"TRIGGER", "SELECT"};
    std::erase_if(missing, [&](const std::string& each) { return grants.has(each, ancestor); });
    return missing.empty() ? "" : grants.statement(missing, ancestor);
  }

  void remove_except(const std::vector<TableName>& tables) override {
    const Survey found = survey();
    survey_.reset();  // First, as a busy table makes the rest throw.
    drop(found, names_.is_stray(tables));
  }

 private:
  struct FoundTrigger {
    TableName table;
    std::string created;
    std::string definer;
  };
  struct Body {
    std::string event;
    std::string sql;

    [[nodiscard]] std::string suffix() const { return "_" + lower_case(event.substr(0, 1)); }
  };
  struct Design {
    std::string columns;  // Those of the delta table after its id, each with a comma in front.
    std::vector<Body> triggers;
  };
  // What the catalog said at the start of this round.
  struct Survey {
    Grants grants;
    bool needs_super = false;
    bool is_replica = false;
    std::map<std::string, std::string> delta_comments;
    std::multimap<std::string, FoundTrigger> triggers;
    StorageIds storage;
  };

  const Survey& survey() {
    if (survey_) return *survey_;
    Survey found{
        .grants = database_.grants(),
        .needs_super =
            database_.query("SELECT @@log_bin AND NOT @@log_bin_trust_function_creators")[0][0] == "1",
        .is_replica = is_replica(database_)};
    for (const auto& row :
         database_.query(fmt::format("SELECT TABLE_NAME, TABLE_COMMENT FROM information_schema.TABLES "
                                     "WHERE TABLE_SCHEMA = {} AND TABLE_NAME LIKE '{}%'",
                                     database_.literal(database_.default_space()), names_.prefix()))) {
      found.delta_comments[row[0]] = row[1];
    }
    // Another database of the server may have a pipeline of the same name.
    const std::string ours =
        database_.quote(database_.default_space()) + "." + database_.quote(names_.prefix());
    for (const auto& row :
         database_.query(fmt::format("SELECT TRIGGER_NAME, EVENT_OBJECT_SCHEMA, EVENT_OBJECT_TABLE, CREATED, "
                                     "ACTION_STATEMENT, DEFINER "
                                     "FROM information_schema.TRIGGERS WHERE TRIGGER_NAME LIKE '{}%'",
                                     names_.prefix()))) {
      if (row[1] == database_.default_space() ||
          row[4].find(ours.substr(0, ours.size() - 1)) != std::string::npos)
        found.triggers.insert({row[0], {{row[1], row[2]}, row[3], row[5]}});
    }
    // A table without an id is swept, and on a replica each one must be.
    if (found.grants.has("PROCESS") && !found.is_replica) found.storage = StorageIds(database_);
    return survey_.emplace(std::move(found));
  }

  std::string storage_of(const TableName& table) { return survey().storage.of(database_, table); }

  Installation put_in_place(const TableName& table, const TableName& name, const Schema& schema,
                            const Design& design) {
    const std::vector<std::string> statements = definitions(table, name, design);
    const std::string wanted = digest(join(statements));
    if (!installed_id(table, name.table, design).starts_with(wanted)) {
      const Survey found = survey();
      if (creates()) survey_.reset();  // First, as a busy table makes the rest throw.
      const bool goes_on = creates() && is_partly_installed(found, table, name.table, wanted);
      if (!goes_on) {
        drop(found, [&](std::string_view object) { return object.starts_with(name.table); });
        if (!creates()) drop_hidden(table, name, design);
        run(fmt::format("{} COMMENT '{} {}'", statements[0], wanted, random_id()));
      }
      for (std::size_t at = 0; at < design.triggers.size(); ++at) {
        if (!goes_on || !found.triggers.contains(name.table + design.triggers[at].suffix()))
          run_on(table, statements[at + 1]);
      }
    }
    const std::unique_ptr<Activity> activity = database_.activity();
    permit(*activity, "SELECT, DELETE", name);
    permit(*activity, "TRIGGER", table);  // Without it, we could not see that one was dropped.
    const std::string id = installed_id(table, name.table, design);
    // A range of ids would wait for the uncommitted entries beside it. A join looks up each on its own.
    const auto removal = [delta = database_.quote_table(name)](const std::string& ids) {
      return fmt::format(
          "DELETE d FROM JSON_TABLE('[{}]', '$[*]' COLUMNS (id bigint PATH '$')) v "
          "STRAIGHT_JOIN {} d FORCE INDEX (PRIMARY) ON d.id = v.id",
          ids, delta);
    };
    return {.id = id, .delta = server_delta(database_, name, schema, id, removal)};
  }

  // Each trigger needs the table's lock anew, so on a busy table they may take several rounds.
  static bool is_partly_installed(const Survey& found, const TableName& table, const std::string& delta,
                                  const std::string& wanted) {
    const auto comment = found.delta_comments.find(delta);
    return comment != found.delta_comments.end() && comment->second.starts_with(wanted) &&
           std::ranges::none_of(found.triggers, [&](const auto& each) {
             return each.first.starts_with(delta) && each.second.table != table;
           });
  }

  // Empty unless the delta table and all its triggers are there.
  std::string installed_id(const TableName& table, const std::string& delta, const Design& design) {
    const Survey& found = survey();
    if (!found.delta_comments.contains(delta)) return {};
    std::string id = found.delta_comments.at(delta);
    for (const Body& body : design.triggers) {
      const auto trigger = found.triggers.find(delta + body.suffix());
      if (trigger == found.triggers.end() || trigger->second.table != table) return {};
      id += " " + trigger->second.created;
    }
    return id;
  }

  void drop(const Survey& found, const std::function<bool(std::string_view)>& is_unwanted) {
    for (const auto& [name, trigger] : found.triggers) {
      if (is_unwanted(name))
        run_on(trigger.table, "DROP TRIGGER IF EXISTS " + database_.quote_table({trigger.table.space, name}));
    }
    for (const auto& [name, comment] : found.delta_comments) {
      if (is_unwanted(name)) run("DROP TABLE IF EXISTS " + database_.quote(name));
    }
  }

  // A script must also work if it was run before, and only its grants were lost.
  void drop_hidden(const TableName& table, const TableName& name, const Design& design) {
    for (const Body& body : design.triggers)
      run("DROP TRIGGER IF EXISTS " + database_.quote_table({table.space, name.table + body.suffix()}));
    run("DROP TABLE IF EXISTS " + database_.quote(name.table));
  }

  void run(const std::string& sql) {
    if (may_run({sql})) database_.execute_impatiently(sql, kPatience);
  }

  void run_on(const TableName& table, const std::string& sql) {
    if (may_run({sql})) run_online_ddl(database_, table, sql, may_connect_again());
  }

  [[nodiscard]] Design for_keys(const Schema& schema, const TableName& name) const {
    const std::string delta = database_.quote_table(name);
    std::string columns;
    std::vector<std::string> same;
    for (const std::size_t position : schema.key) {
      const Column& column = schema.columns[position];
      columns +=
          fmt::format(", k{} {} NULL", same.size(),
                      column.type.kind == Kind::kText ? "text CHARACTER SET utf8mb4" : column.type.declared);
      same.push_back(fmt::format(
          fmt::runtime(column.type.kind == Kind::kText ? "CAST(OLD.{0} AS BINARY) <=> CAST(NEW.{0} AS BINARY)"
                                                       : "OLD.{0} <=> NEW.{0}"),
          database_.quote(column.name)));
    }
    const auto record = [&](std::string_view row) {
      return fmt::format("INSERT INTO {} VALUES (NULL, {});", delta,
                         database_.quote_all(schema.key_names(), row));
    };
    return {columns,
            {{"INSERT", record("NEW.")},
             {"UPDATE", fmt::format("IF NOT ({}) THEN {} END IF; {}", join(same, " AND "), record("OLD."),
                                    record("NEW."))},
             {"DELETE", record("OLD.")}}};
  }

  // InnoDB cascades when the stored bytes differ. A comparison of values misses a change of letter case, and
  // one of texts the last digits of a float.
  [[nodiscard]] Design for_changes(const RowChanges& changes, const TableName& name) const {
    const auto record = [&](std::size_t kind) {
      return fmt::format("INSERT INTO {} VALUES (NULL, {});", database_.quote_table(name), kind);
    };
    std::vector<std::string> tests;
    tests.reserve(changes.updates_of.size());
    for (const std::string& column : changes.updates_of) {
      tests.push_back(
          fmt::format("IF NOT (OLD.{0} <=> NEW.{0} AND CAST(OLD.{0} AS BINARY) <=> CAST(NEW.{0} AS BINARY)) "
                      "THEN {1} END IF;",
                      database_.quote(column), record(tests.size() + 1)));
    }
    Design design{.columns = ", k0 int NULL"};
    if (!tests.empty()) design.triggers.push_back({"UPDATE", join(tests, " ")});
    if (changes.deletes) design.triggers.push_back({"DELETE", record(0)});
    return design;
  }

  // Those of the delta table, and then of the triggers.
  [[nodiscard]] std::vector<std::string> definitions(const TableName& table, const TableName& name,
                                                     const Design& design) const {
    const std::string delta = database_.quote_table(name);
    std::vector<std::string> statements = {
        fmt::format("CREATE TABLE {} (id bigint AUTO_INCREMENT PRIMARY KEY{})", delta, design.columns)};
    for (const Body& body : design.triggers) {
      statements.push_back(fmt::format(
          "CREATE TRIGGER {0} AFTER {1} ON {2} FOR EACH ROW BEGIN DECLARE EXIT HANDLER FOR {3} "
          "BEGIN DECLARE EXIT HANDLER FOR {3} BEGIN END; INSERT INTO {4} (id) VALUES (NULL); END; {5} END",
          database_.quote_table({table.space, name.table + body.suffix()}), body.event,
          database_.quote_table(table), kCaught, delta, body.sql));
    }
    return statements;
  }

  Mysql& database_;
  TriggerNames names_;
  std::optional<Survey> survey_;
};

}  // namespace

std::unique_ptr<Triggers> Mysql::triggers(std::string_view owner) {
  return std::make_unique<MysqlTriggers>(*this, owner);
}

}  // namespace tailrace::db::mysql

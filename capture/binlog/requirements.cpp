#include "capture/binlog/requirements.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "capture/schema/cascades.h"
#include "capture/setup/log_requirements.h"
#include "db/mysql/log_position.h"

namespace tailrace::capture::binlog {
namespace {

using db::mysql::Mysql;
using Settings = std::map<std::string, std::string>;

std::string row_format_statement(const Mysql& database) {
  return fmt::format("SET {} binlog_format = 'ROW'", database.is_mariadb() ? "GLOBAL" : "PERSIST");
}

Settings read_settings(Mysql& database) {
  Settings settings;
  for (const auto& row :
       database.query("SHOW GLOBAL VARIABLES WHERE Variable_name IN ('log_bin', 'binlog_format', "
                      "'binlog_row_image', 'gtid_mode', 'log_slave_updates', "
                      "'log_replica_updates')")) {
    settings[row[0]] = row[1];
  }
  return settings;
}

std::vector<std::string> missing_privileges(const Mysql& database, const db::mysql::Grants& grants,
                                            Settings& settings) {
  std::vector<std::string> needed = {"REPLICATION SLAVE",
                                     database.is_mariadb() ? "BINLOG MONITOR" : "REPLICATION CLIENT"};
  // Only the list of threads tells then whether a commit is visible yet.
  if (!database.is_mariadb() && settings["gtid_mode"] != "ON") needed.emplace_back("PROCESS");
  std::erase_if(needed, [&](const std::string& each) { return grants.has(each); });
  return needed;
}

void check_server(Mysql& database, Settings& settings) {
  UnmetRequirements unmet;
  unmet.need(settings["log_bin"] == "ON", "log_bin is OFF",
             "put log_bin in the server's configuration file, and restart it");
  unmet.need(settings["binlog_format"] == "ROW", "binlog_format is " + settings["binlog_format"],
             row_format_statement(database) +
                 (database.is_mariadb() ? ", and put that in the server's configuration file" : ""));
  const db::mysql::Grants grants = database.grants();
  const std::vector<std::string> missing = missing_privileges(database, grants, settings);
  unmet.need(missing.empty(), fmt::format("user {} lacks {}", grants.account(), join(missing)),
             grants.statement(missing));
  const char* const relay =
      settings.contains("log_replica_updates") ? "log_replica_updates" : "log_slave_updates";
  unmet.need(
      !missing.empty() || settings[relay] == "ON" || !is_replica(database),
      "the server is a replica that does not log what it receives",
      fmt::format("put {} in its configuration file and restart it, or connect to the primary", relay));
  unmet.raise();
}

bool is_logged(const db::mysql::LogStatus& status, const std::string& database) {
  const auto is_in = [&](const std::string& list) {
    return std::ranges::count(split(list, ','), database) > 0;
  };
  return status.only_databases.empty() ? !is_in(status.ignored_databases) : is_in(status.only_databases);
}

void check_storage(Mysql& database, const std::vector<Plan*>& plans) {
  std::set<std::string> spaces;
  std::vector<std::string> names;
  for (const Plan* plan : plans) {
    spaces.insert(database.literal(plan->name.space));
    names.push_back(database.literal(plan->name.table));
  }
  const std::string these = fmt::format("TABLE_SCHEMA IN ({}) AND TABLE_NAME IN ({})",
                                        join({spaces.begin(), spaces.end()}), join(names));
  // `reason` gets the value of `detail`, and `remedy` the table.
  const auto refuse = [&](std::string_view view, std::string_view detail, std::string_view condition,
                          std::string_view reason, std::string_view remedy) {
    for (const auto& row : database.query(
             fmt::format("SELECT TABLE_SCHEMA, TABLE_NAME, {} FROM information_schema.{} WHERE {} AND {}",
                         detail, view, these, condition))) {
      check_each(plans, [&](const Plan& plan) {
        if (plan.name != TableName{row[0], row[1]}) return;
        throw unfit_for_log(fmt::format(fmt::runtime(reason), row[2]),
                            fmt::format(fmt::runtime(remedy), database.quote_table(plan.name)));
      });
    }
  };
  refuse("TABLES", "ENGINE", "UPPER(ENGINE) IN ('MRG_MYISAM', 'FEDERATED', 'CONNECT', 'SPIDER', 'BLACKHOLE')",
         "a table of the engine {} holds no rows of its own", "capture the tables behind {}");
  if (!database.is_mariadb()) return;
  refuse("TABLES", "''", "TABLE_TYPE = 'SYSTEM VERSIONED'",
         "the log does not tell the rows of a versioned table from their history",
         "if its history may be deleted, ALTER TABLE {} DROP SYSTEM VERSIONING");
  // The log does not say how long such values are.
  refuse("COLUMNS", "COLUMN_NAME", "COLUMN_TYPE LIKE '%/* mariadb-5.3 */'",
         R"(column "{}" is stored in the format of MariaDB 5.3)",
         "SET GLOBAL mysql56_temporal_format = ON; ALTER TABLE {} FORCE");
}

}  // namespace

void set_up_server(const SourceContext& context, const std::vector<Plan*>& /*plans*/, db::Script& script) {
  Mysql& database = mysql_of(context);
  Settings settings = read_settings(database);
  if (settings["log_bin"] != "ON")
    script.comment("Put log_bin in the server's configuration file, and restart it.");
  if (settings["binlog_format"] != "ROW") {
    if (database.is_mariadb()) script.comment("Put this in the server's configuration file too.");
    script.add(row_format_statement(database));
  }
  const db::mysql::Grants grants = database.grants();
  if (const std::vector<std::string> missing = missing_privileges(database, grants, settings);
      !missing.empty())
    script.add(grants.statement(missing));
}

void check_requirements(const SourceContext& context, const std::vector<Plan*>& plans) {
  Mysql& database = mysql_of(context);
  Settings settings = read_settings(database);
  check_server(database, settings);
  if (plans.empty()) return;
  const db::mysql::LogStatus status = log_status(database);
  check_each(plans, [&](Plan& plan) {
    check_fit_for_log(plan);
    if (!is_logged(status, plan.name.space)) {
      throw unfit_for_log(
          fmt::format("the server keeps database \"{}\" out of its log", plan.name.space),
          "change binlog_do_db or binlog_ignore_db in its configuration file, and restart it");
    }
    if (!status.only_databases.empty() || !status.ignored_databases.empty()) {
      plan.notes.emplace_back(
          "with binlog_do_db or binlog_ignore_db, a TRUNCATE or ALTER from a session that uses an unlogged "
          "database is missed");
    }
    if (settings["binlog_row_image"].starts_with("FULL")) return;
    plan.notes.push_back(
        fmt::format("binlog_row_image is {}, so some rows are read again from the table; FULL is faster and "
                    "shows every state",
                    settings["binlog_row_image"]));
  });
  check_storage(database, plans);
  plan_cascades(context, plans, [&](const TableName& ancestor) {
    return is_logged(status, ancestor.space) ? ""
                                             : "binlog_do_db or binlog_ignore_db keeps it out of the log";
  });
}

}  // namespace tailrace::capture::binlog

#include <fmt/core.h>
#include <gtest/gtest.h>
#include <sqlite3.h>

#include "db/database.h"
#include "db/sqlite/database.h"
#include "db/triggers.h"
#include "tests/support/folder.h"

namespace tailrace::test {
namespace {

TEST(SqliteTriggers, ATableThatIsRenamedAfterItWasDescribedIsAnError) {
  const Folder folder;
  const config::Endpoint endpoint{.name = "shop", .engine = "sqlite", .path = folder / "shop.db"};
  const std::unique_ptr<db::Database> database = db::connect(endpoint, db::Purpose::kTarget, {});
  database->execute("CREATE TABLE t (id int PRIMARY KEY)");
  const db::TableInfo table = database->describe({{.table = "t"}}).at(0);
  database->execute("ALTER TABLE t RENAME TO u");
  EXPECT_THROW(database->triggering().triggers("owner")->install(table, table.schema_of({"id"})), Error);
}

// The rows that SQLite steps through in a round which finds the triggers of so many tables in place.
int steps_of_a_restart(int count) {
  const Folder folder;
  db::sqlite::Sqlite database(folder / "shop.db", db::Purpose::kTarget, {});
  database.execute("PRAGMA synchronous = OFF");
  std::vector<TableName> names;
  for (int number = 0; number < count; ++number) {
    database.execute(fmt::format(
        "CREATE TABLE t{0} (id int PRIMARY KEY, v); CREATE UNIQUE INDEX v{0} ON t{0} (lower(v))", number));
    names.push_back({.table = fmt::format("t{}", number)});
  }
  const std::vector<db::TableInfo> tables = database.describe(names);
  const auto install_all = [&] {
    const std::unique_ptr<db::Triggers> triggers = database.triggers("owner");
    std::string ids;
    for (const db::TableInfo& table : tables) ids += triggers->install(table, table.schema_of({"id"})).id;
    triggers->remove_except(names);
    return ids;
  };
  const std::string first = install_all();
  int steps = 0;
  const auto add_steps = [](unsigned, void* sum, void* statement, void*) {
    *static_cast<int*>(sum) +=
        sqlite3_stmt_status(static_cast<sqlite3_stmt*>(statement), SQLITE_STMTSTATUS_FULLSCAN_STEP, 1);
    return 0;
  };
  sqlite3_trace_v2(database.handle(), SQLITE_TRACE_PROFILE, add_steps, &steps);
  EXPECT_EQ(install_all(), first);
  sqlite3_trace_v2(database.handle(), 0, nullptr, nullptr);
  return steps;
}

TEST(SqliteTriggers, ARestartGrowsInStepWithTheTables) {
  EXPECT_LT(steps_of_a_restart(80), 5 * steps_of_a_restart(20));
}

}  // namespace
}  // namespace tailrace::test

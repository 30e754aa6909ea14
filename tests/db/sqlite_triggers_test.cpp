#include <gtest/gtest.h>

#include "db/database.h"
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

}  // namespace
}  // namespace tailrace::test

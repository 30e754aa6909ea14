#include <gtest/gtest.h>

#include "db/mysql/grants.h"
#include "tests/support/errors.h"

namespace tailrace::test {
namespace {

using db::mysql::Grants;

Grants grants_of(const std::vector<std::string>& lines) {
  db::TextRows rows;
  for (const std::string& line : lines) rows.push_back({line});
  return {"cdc@%", rows};
}

TEST(MysqlGrants, AGrantCoversItsScopeAndNoMore) {
  const Grants grants = grants_of(
      {"GRANT PROCESS, CREATE VIEW ON *.* TO `cdc`@`%`", "GRANT ALL PRIVILEGES ON `own`.* TO `cdc`@`%`",
       "GRANT SELECT, UPDATE (`a`, `b`) ON `shop`.`a``b` TO `cdc`@`%`", "GRANT `reader`@`%` TO `cdc`@`%`",
       "SET DEFAULT ROLE `reader` FOR `cdc`@`%`"});
  EXPECT_TRUE(grants.has("PROCESS"));
  EXPECT_TRUE(grants.has("TRIGGER", {"own", "t"}));
  EXPECT_TRUE(grants.has("SELECT", {"shop", "a`b"}));
  EXPECT_FALSE(grants.has("SUPER"));
  EXPECT_FALSE(grants.has("CREATE", {"shop", "t"}));
  EXPECT_FALSE(grants.has("SELECT", {"shop", "t"}));
  EXPECT_FALSE(grants.has("UPDATE", {"shop", "a`b"}));
}

TEST(MysqlGrants, ADatabaseIsNamedByAPattern) {
  const Grants grants = grants_of({R"(GRANT SELECT ON `raw\_%`.* TO `cdc`@`%`)"});
  EXPECT_TRUE(grants.has("SELECT", {"raw_shop", "t"}));
  EXPECT_FALSE(grants.has("SELECT", {"rawshop", "t"}));
}

TEST(MysqlGrants, APartialRevokeTakesADatabaseOutOfAGlobalGrant) {
  const Grants grants =
      grants_of({"GRANT SELECT, INSERT ON *.* TO `cdc`@`%`", "REVOKE INSERT ON `shop`.* FROM `cdc`@`%`",
                 "GRANT INSERT ON `shop`.`open` TO `cdc`@`%`"});
  EXPECT_FALSE(grants.has("INSERT", {"shop", "t"}));
  EXPECT_TRUE(grants.has("INSERT", {"shop", "open"}));
  EXPECT_TRUE(grants.has("INSERT", {"other", "t"}));
  EXPECT_TRUE(grants.has("SELECT", {"shop", "t"}));
}

TEST(MysqlGrants, OnlyWhatIsMissingIsAskedFor) {
  const Grants grants = grants_of({"GRANT SELECT ON `shop`.* TO `cdc`@`%`"});
  grants.demand({"SELECT"}, {"shop", "t"}, "read");
  EXPECT_TRUE(fails(Fault::kOperatorAction, "GRANT INSERT, DELETE ON `shop`.* TO 'cdc'@'%'",
                    [&] { grants.demand({"SELECT", "INSERT", "DELETE"}, {"shop", "t"}, "write"); }));
}

}  // namespace
}  // namespace tailrace::test

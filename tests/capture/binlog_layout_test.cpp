// What logged DDL does to a table's layout, for the spellings that no other test has.

#include <gtest/gtest.h>

#include "base/text.h"
#include "capture/binlog/layouts/replay.h"

namespace tailrace::capture::binlog {
namespace {

// The columns of `t` after these statements, each with what the log would leave out.
std::string layout_of_t(const std::vector<std::string>& statements) {
  Layouts layouts;
  const auto run = [&](const std::string& sql) {
    for (const Ddl& ddl : parse_ddl(sql, "shop", true)) replay(ddl, layouts);
  };
  run("CREATE TABLE t (a int, b text, KEY (a), CHECK (a > 0)) ENGINE = InnoDB, DEFAULT CHARSET = latin1");
  for (const std::string& sql : statements) run(sql);
  std::vector<std::string> columns;
  for (const ColumnLayout& column : layouts[{"shop", "t"}].columns) {
    columns.push_back(column.name + (column.is_unsigned ? "+" : "") +
                      (column.charset.empty() ? "" : ":" + column.charset) +
                      (column.labels.empty() ? "" : "(" + join(column.labels, "|") + ")"));
  }
  return join(columns, " ");
}

TEST(BinlogLayout, FollowsEachSpellingOfAnAlter) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"CHANGE a b int, CHANGE b a text", "b a:latin1"},
      {"RENAME COLUMN a TO b, RENAME COLUMN B TO a", "b a:latin1"},
      {"DROP a, ADD a serial", "b:latin1 a+"},
      {"NOWAIT ADD IF NOT EXISTS a text, DROP COLUMN IF EXISTS c, ADD period int ZEROFILL FIRST",
       "period+ a b:latin1"},
      {"ADD `key` enum('x ', 'it''s', \"y,\") COLLATE utf8_bin AFTER a", "a key:utf8mb3(x|it's|y,) b:latin1"},
      {"ADD c char(1) ASCII, ADD d text COLLATE uca1400_ai_ci, CHARACTER SET = utf8mb4",
       "a b:latin1 c:latin1 d:utf8mb4"},
      {"ADD c blob, CONVERT TO CHARACTER SET greek COLLATE greek_bin", "a b:greek c:binary"},
      {"ADD c int AS (CAST(b AS unsigned)) COMMENT 'after'", "a b:latin1 c"},
      {"ADD CONSTRAINT f FOREIGN KEY (a) REFERENCES u (a), DROP PRIMARY KEY, DROP PARTITION p, q",
       "a b:latin1"},
  };
  for (const auto& [clauses, layout] : cases)
    EXPECT_EQ(layout_of_t({"ALTER TABLE shop.t " + clauses}), layout) << clauses;
}

TEST(BinlogLayout, IsUnknownAfterAStatementThatIsNotUnderstood) {
  for (const char* sql :
       {"ALTER TABLE t ADD c newtype", "ALTER TABLE t ADD c enum(0x41)", R"(ALTER TABLE t ADD c enum('\n'))",
        R"(ALTER TABLE t COMMENT 'a\', DROP b)", "ALTER TABLE t DROP c", "ALTER TABLE t ADD c int AFTER d",
        "CREATE OR REPLACE TABLE t (a int) SELECT 1 b", "DROP DATABASE shop", "RENAME TABLE t TO u, v TO t"})
    EXPECT_EQ(layout_of_t({sql}), "") << sql;
}

TEST(BinlogLayout, GoesWithItsTable) {
  EXPECT_EQ(
      layout_of_t({"CREATE TABLE u (LIKE t)", "ALTER TABLE t RENAME TO v", "ALTER TABLE u DROP a, RENAME t"}),
      "b:latin1");
  EXPECT_EQ(
      layout_of_t({"CREATE TABLE IF NOT EXISTS t (c int)", "DROP TEMPORARY TABLE t", "DROP TABLE other.t"}),
      "a b:latin1");
}

}  // namespace
}  // namespace tailrace::capture::binlog

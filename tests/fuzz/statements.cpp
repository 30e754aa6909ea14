// The input is a statement as the binary log has it.

#include "capture/binlog/layouts/replay.h"
#include "capture/binlog/statement.h"
#include "tests/fuzz/target.h"

namespace tailrace::fuzz {
namespace statements {
namespace {

using capture::binlog::Statement;

void replay_on_a_table(std::string_view input) {
  capture::binlog::Layouts layouts;
  for (const std::string_view sql : {std::string_view("CREATE TABLE t (a int, b text)"), input}) {
    for (const auto& ddl : capture::binlog::parse_ddl(sql, "shop", true))
      capture::binlog::replay(ddl, layouts);
  }
}

std::string play(std::string_view input) {
  using enum Statement::Effect;
  replay_on_a_table(input);
  const Statement statement = Statement::parse(input, "shop");
  const bool is_of_tables = statement.effect == kTruncate || statement.effect == kAlter ||
                            statement.effect == kRename || statement.effect == kRemove;
  expect(is_of_tables || statement.tables.empty(), "tables only where they count");
  expect(statement.effect != kTruncate || statement.tables.size() == 1, "one table to truncate");
  if (statement.effect == kWrite) return "any table";
  return statement.may_name({"shop", "t"}) ? "the table" : statement.name;
}

std::vector<Seed> seeds() {
  std::vector<Seed> all;
  const auto add = [&](const char* result, std::initializer_list<const char*> texts) {
    for (const char* sql : texts) all.push_back({sql, sql, result});
  };
  add("the table", {"SET STATEMENT a = 1 FOR truncate/* a */TABLE `shop` . \"t\" -- b",
                    "# a\n/*!40000 DROP TABLE IF EXISTS `u``2`, t */", "RENAME TABLES caf\xe9 TO b, t TO c",
                    "CREATE OR REPLACE SCHEMA shop", "/*M!100100 DROP DATABASE shop */", "REPAIR TABLE t",
                    "CREATE OR REPLACE TEMPORARY TABLE t (n int)",
                    "ALTER ONLINE IGNORE TABLE IF EXISTS t RENAME COLUMN a TO b, COMMENT 'it''s \\''",
                    "ALTER TABLE t ADD FOREIGN KEY (a) REFERENCES u (a) ON UPDATE SET NULL ON DELETE CASCADE",
                    "ALTER TABLE u EXCHANGE PARTITION p WITH TABLE t", "ALTER TABLE u RENAME AS shop.t"});
  add("any table",
      {"CREATE TABLE c AS SELECT f()", "ANALYZE UPDATE t SET n = 1", "REPLACE INTO t VALUES (1)"});
  add("",
      {"BEGIN", "COMMIT", "ROLLBACK", "FLUSH LOGS", "ANALYZE LOCAL TABLE t", "INSERT INTO mysql.a VALUES (1)",
       "DELETE FROM mysql.a WHERE 1", "ALTER TABLE t RENAME INDEX a TO b, DROP KEY c, ALGORITHM = COPY"});
  add("a",
      {"SAVEPOINT `A`", "ROLLBACK TO a", "XA START a", "XA END a", "XA COMMIT a ONE PHASE", "XA ROLLBACK a"});
  return all;
}

}  // namespace
}  // namespace statements

Target statements_target() { return {"statements", statements::play, statements::seeds}; }

}  // namespace tailrace::fuzz

// For each type that a key can have in MySQL and MariaDB: paging, finding and deleting by it.

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "tests/support/mysql.h"
#include "tests/support/rows.h"

namespace tailrace::test {
namespace {

struct KeyType {
  std::string type;
  std::string values;  // Literals, with | between them.
};

std::vector<KeyType> key_types(bool is_mariadb) {
  const std::string texts = R"(''|'a'|'B'|'c '|'a\t'|'a\0'|'é'|'Z'|'\\'|''''|'%'|'10'|'9')";
  const std::string no_pad = is_mariadb ? " COLLATE utf8mb4_nopad_bin" : " COLLATE utf8mb4_0900_bin";
  const std::string large =
      "0|1|9223372036854775807|9223372036854775808|18446744073709551614|18446744073709551615";
  const std::string nines = std::string(35, '9') + "." + std::string(29, '9');
  std::vector<KeyType> types = {
      {R"(enum('z', '2', '1', 'it''s', 'b\\c', 'x\ny', '', 'é', 'a,)'))", "1|2|3|4|5|6|7|8|9"},
      {"enum('z', '𝄞', '?', 'a') COLLATE utf8mb4_bin", "1|2|3|4"},
      {"set('z', 'b', '1')", "0|1|2|3|4|5|6|7"},
      {"bit(9)", "0|1|48|49|256|511"},
      {"bit(64)", large},
      {"bigint unsigned", large},
      {"bigint", "-9223372036854775808|-9223372036854775807|0|9223372036854775806|9223372036854775807"},
      {"int(5) zerofill", "0|8|10|123456"},
      {"decimal(65, 30)", "-1|0|0.000000000000000000000000000001|" + nines + "8|" + nines + "9"},
      {"float", "-0.1|0|1e-45|0.1|0.7|16777216|16777218|3.4e38"},
      {"float(7, 2)", "-0.1|0.1|0.11|0.7|99999.99"},
      {"double", "5e-324|0.3e0|0.30000000000000004e0|1e22|1e23|1.7976931348623157e308"},
      {"year", "0|1901|2000|2155"},
      {"date", "'0000-00-00'|'0000-01-01'|'0001-01-01'|'2024-00-00'|'2024-02-30'|'2024-03-01'"},
      {"datetime(6)", "0|'2024-00-01 01:00:00.5'|'2024-01-01'|'2024-01-01 00:00:00.000001'"},
      {"timestamp(3)", "0|'1970-01-01 00:00:01'|'2024-01-01 00:00:00.001'|'2038-01-19 03:14:07.999'"},
      {"time(6)", "'-838:59:59'|'-1:00:00.5'|'-0:00:00.000001'|0|'24:00:00'|'100:00:00'|'838:59:59'"},
      {"varchar(9) COLLATE utf8mb4_general_ci", texts + "|'𝄞'"},
      {"varchar(9) COLLATE latin1_swedish_ci", texts + "|'€'"},
      {"varchar(9) COLLATE utf16_bin", texts + "|'A'|'𝄞'|'ｚ'"},
      {"varchar(9)" + no_pad, texts + "|'A'|'a '"},
      {"char(9) COLLATE utf8mb4_bin", texts + "|'A'"},
      {"char(9)" + no_pad, texts + "|'A'"},
      {"char(9)", R"(''|'a'|'B'|'a\t'|'a b'|'ab'|'Z')"},
      {"varbinary(9)", texts + "|'a '|x'ff'|x'c327'|x'e25c'"},
      {"binary(2)", "''|'a'|'a '|x'00ff'|x'ff00'"}};
  if (!is_mariadb) return types;
  types.push_back({"uuid",
                   "'00000000-0000-1000-8000-ffffffffffff'|'ffffffff-0000-1000-8000-000000000000'|"
                   "'00000000-0000-7000-8000-ffffffffffff'|'ffffffff-0000-7000-8000-000000000000'"});
  types.push_back({"inet6", "'::'|'::1'|'::ffff:192.0.2.1'|'2001:db8::9'|'2001:db8::10'"});
  types.push_back({"inet4", "'192.0.2.9'|'192.0.2.10'|'192.0.2.100'"});
  return types;
}

Lines sorted(const Lines& rows) {
  Lines shown;
  for (const std::string& row : rows) shown.push_back(show(row));
  std::ranges::sort(shown);
  return shown;
}

db::TableReader::VisitRow into(Lines& rows) {
  return [&rows](std::string_view row) {
    rows.emplace_back(row);
    return true;
  };
}

// The table is all key, so that each row is its own key.
void check_keys(db::Database& database, std::size_t count) {
  const db::TableInfo table = database.describe({{.table = "t"}}).at(0);
  const Schema schema = table.schema_of(table.column_names());
  const std::unique_ptr<db::TableReader> reader = database.reader(table, schema);
  Lines all;
  reader->read_where({}, into(all));
  ASSERT_EQ(all.size(), count);

  Lines paged;
  for (std::size_t page = 0; page <= count; ++page) {
    const std::string after = paged.empty() ? "" : paged.back();
    reader->read_page({.after = after, .limit = 1}, into(paged));
  }
  EXPECT_EQ(sorted(paged), sorted(all));

  Lines found;
  reader->read_keys(std::vector<std::string_view>(all.begin(), all.end()), into(found));
  EXPECT_EQ(sorted(found), sorted(all));

  const std::unique_ptr<db::TableWriter> writer = database.writing().writer(table, schema);
  for (; !all.empty(); all.pop_back()) {
    const db::Change change{.key = all.back(), .row = all.back()};
    writer->upsert({&change, 1}, false);
    Lines left;
    reader->read_where({}, into(left));
    ASSERT_EQ(sorted(left), sorted(all));
    writer->remove({&change, 1});
  }
  EXPECT_EQ(database.query("SELECT count(*) FROM t")[0][0], "0");
}

struct MysqlKeys : testing::TestWithParam<std::string> {
  // Each value of each type makes one row from each of `rows`, in the place of its {}.
  void check_each_type(const std::string& columns, const Lines& rows) const {
    for (const KeyType& key : key_types(GetParam() == "mariadb")) {
      SCOPED_TRACE(key.type);
      Lines values;
      for (const std::string_view value : split(key.values, '|')) {
        for (const std::string& row : rows) values.push_back(fmt::format(fmt::runtime(row), value));
      }
      database->execute(fmt::format("CREATE TABLE t ({})", fmt::format(fmt::runtime(columns), key.type)));
      database->execute("INSERT INTO t VALUES " + join(values));
      check_keys(*database, values.size());
      database->execute("DROP TABLE t");
    }
  }

  std::unique_ptr<db::Database> database =
      db::connect(new_mysql_database(GetParam()), db::Purpose::kSource, {});
};

TEST_P(MysqlKeys, OfOneColumnReachEachRowOnce) { check_each_type("k {} PRIMARY KEY", {"({})"}); }

TEST_P(MysqlKeys, OfSeveralColumnsReachEachRowOnce) {
  check_each_type("a int, k {}, b int, PRIMARY KEY (a, k, b)", {"(1, {}, 1)", "(1, {}, 2)", "(2, {}, 1)"});
}

INSTANTIATE_TEST_SUITE_P(Flavours, MysqlKeys, testing::ValuesIn(mysql_flavours()),
                         [](const auto& each) { return each.param; });

}  // namespace
}  // namespace tailrace::test

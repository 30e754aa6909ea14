#include "db/sqlite/index_sql.h"

#include <gtest/gtest.h>

namespace tailrace::test {
namespace {

using db::sqlite::split_index_sql;
using Terms = std::vector<std::string>;

TEST(IndexSql, TermsLoseTheirOrderButKeepTheirExpressionsAndCollations) {
  const auto index =
      split_index_sql("CREATE INDEX i ON t (a DESC, substr(b, 1, 2)asc, c COLLATE NOCASE, a_desc)");
  EXPECT_EQ(index.terms, (Terms{"a", "substr(b, 1, 2)", "c COLLATE NOCASE", "a_desc"}));
  EXPECT_EQ(index.condition, "");
}

TEST(IndexSql, PunctuationInQuotesAndCommentsSplitsNothing) {
  const auto index = split_index_sql(
      "CREATE UNIQUE INDEX \"i(\" ON [t(] /* ( */ (`a,b`, -- ), \n c || 'it''s ) --', \"x desc\")\n"
      "where(c <> '/*') -- why");
  EXPECT_EQ(index.terms, (Terms{"`a,b`", "c || 'it''s ) --'", "\"x desc\""}));
  EXPECT_EQ(index.condition, "(c <> '/*')");
}

}  // namespace
}  // namespace tailrace::test

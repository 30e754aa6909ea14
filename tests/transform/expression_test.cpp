#include <gtest/gtest.h>

#include <fstream>

#include "base/text.h"
#include "model/value_text.h"
#include "tests/support/expressions.h"

namespace tailrace::test {
namespace {

// Such as "4: there is no function".
std::string mistake_in(const std::string& text) {
  try {
    return "gives " + Compiled(text).result();
  } catch (const transform::Mistake& mistake) {
    return std::to_string(mistake.at()) + ": " + mistake.describe();
  }
}

std::string repeated(std::string_view part, int times) {
  std::string all;
  while (times-- > 0) all += part;
  return all;
}

TEST(Expressions, EveryExampleInTheManualHoldsAndEveryFunctionHasOne) {
  std::ifstream page("docs/expressions.md");
  std::string examples;
  bool in_examples = false;
  for (std::string line; std::getline(page, line);) {
    in_examples = line == "| Example | Result |" || (in_examples && !line.empty());
    if (!in_examples || !line.starts_with("| `")) continue;
    const std::size_t end = line.find("` | ");
    std::string expected = line.substr(end + 4, line.size() - end - 6);
    std::erase(expected, '`');
    EXPECT_EQ(mistake_in(line.substr(3, end - 3)), "gives " + expected) << line;
    examples += line;
  }
  for (const std::string& name : transform::function_names()) {
    EXPECT_TRUE(examples.find(name + "(") != std::string::npos ||
                examples.find(name + " ") != std::string::npos)
        << name;
  }
}

TEST(Expressions, AMistakeHasItsPlaceAndAWayOut) {
  for (const auto& [text, start, hint] : std::vector<std::array<std::string, 3>>{
           {"1 + uper('a')", "4: there is no function", "did you mean \"upper\""},
           {"length(1)", "0: length does not take (bigint)", "(text) or (bytea)"},
           {"1 + true", "2: + does not take (bigint, boolean)", "cast"},
           {"coalesce(1, date '2026-01-01')", "12: bigint and date do not go together", "cast"},
           {"1 and true", "0: this is bigint, where boolean is needed", "x <> 0"},
           {"1 = 'one'", "4: this is no bigint", "1234.5"},
           {"date '2026-13-01'", "5: this is no date", "2026-01-31"},
           {"'a' = \"open\"", "6: there is no column \"open\"", "single quotes"},
           {"'a' = ‘b’", "6: this quotation mark is a curly one", "straight"},
           {"'abc", "0: this ' is never closed", "twice"},
           {"(1 + 2", "6: expected \")\", but found the end", "SQL"},
           {"1 < 2 < 3", "6: comparisons cannot be chained", "BETWEEN"},
           {"true && false", "5: this character has no meaning", "AND"},
           {"true || false", "5: || joins text", "OR"},
           {"cast(1 as money)", "10: this is no type", "numeric(P,S)"},
           {"cast(true as date)", "0: boolean cannot be cast to date", "text"},
           {"'a' ~ '('", "6: the regular expression is wrong", "RE2"},
           {"'a' ~ lower('a')", "6: the regular expression must be written out", "quotes"},
           {"to_date('x', 'yyyy-MM-dd HH:mm')", "13: HH counts to 12", "HH24"},
           {"to_date('x', 'dd.mm.yyyy hh24:mm')", "13: the mask has MM twice", "MI"},
           {"to_date('x', 'TT.MM.JJJJ')", "13: the mask has no code", "YYYY"},
           {"to_char(1, '#.##0,00')", "11: this is no mask", "every language"},
           {"to_char(1, 'FM999.99')", "11: a mask for a number has no 9", "#,##0.00"},
           {"'{'::json", "0: this is no json", "name"},
           {"date_add('dy', 1, now())", "9: there is no unit", "day"},
           {"now() at time zone '../../etc/passwd'", "19: there is no such time zone", "Europe/Berlin"},
           {"nullif(1)", "0: nullif has 1 argument", "2"},
       }) {
    const std::string found = mistake_in(text);
    EXPECT_TRUE(found.starts_with(start) && found.find(hint, start.size()) != std::string::npos)
        << text << " => " << found;
  }
}

TEST(Expressions, NestingAndSizeHaveLimitsAndListsDoNot) {
  EXPECT_EQ(mistake_in(repeated("(", 190) + "1" + repeated(")", 190)), "gives 1");
  EXPECT_EQ(mistake_in("1" + repeated(" + 1", 190)), "gives 191");
  EXPECT_EQ(mistake_in("false" + repeated(" or 1 = 2", 5000)), "gives false");
  EXPECT_EQ(mistake_in("0 in (" + repeated("1, ", 20'000) + "0)"), "gives true");
  for (const std::string& text :
       {repeated("(", 60'000), repeated("not ", 15'000) + "true", "1" + repeated("+1", 30'000),
        "1" + repeated("::text", 10'000), repeated("- ", 30'000) + "x"})
    EXPECT_NE(mistake_in(text).find("nested more than 200 levels"), std::string::npos);
  EXPECT_NE(mistake_in("1" + repeated(" ", 70'000)).find("more than 64 KiB"), std::string::npos);
}

TEST(Expressions, WhatCannotBeComputedFailsAtOnce) {
  for (const char* text : {"9223372036854775807 + 1",
                           "-9223372036854775808 / -1",
                           "abs(-9223372036854775808)",
                           "1e149999 * 1e149999",
                           "1 % 0.0",
                           "cast('NaN' as numeric) + 1",
                           "cast(1e300 as float) * 1e300",
                           "sqrt(-1)",
                           "cast(32768 as smallint)",
                           "cast(999.5 as numeric(3))",
                           "lpad('a', 9000000000000, 'b')",
                           "replace(lpad('', 9000, 'a'), 'a', lpad('', 9000, 'a'))",
                           "date '2026-01-01' + 9223372036854775807",
                           "date_add('year', 999999999, now())",
                           "extract(year from date 'infinity')",
                           "to_timestamp(1e30)",
                           "concat('{') -> 'a'",
                           R"('["\udc00"]' ->> 0)",
                           "regexp_replace(lpad('', 900000, '<'), '<[^>]*>|<', '', 'g')",
                           "to_date('31.02.2026', 'DD.MM.YYYY')",
                           "to_timestamp('2026 13:00 PM', 'YYYY HH12:MI AM')",
                           "to_number('12,34.5', '#,##0.0')",
                           "now() at time zone lower('NOWHERE')"})
    EXPECT_EQ(mistake_in(text), "gives fails") << text;
}

TEST(Expressions, ADecimalKnowsItsSizeWhereItCan) {
  const db::TableInfo table{.columns = {{.name = "price", .type = standard_type(Kind::kDecimal, 10, 2)}}};
  for (const auto& [text, type] :
       std::vector<std::array<std::string, 2>>{{"price * 1.19", "numeric(13,4)"},
                                               {"price + 0.001", "numeric(12,3)"},
                                               {"coalesce(price, 0)", "numeric(21,2)"},
                                               {"round(price, 1)", "numeric(10,1)"},
                                               {"price / 3", "numeric"},
                                               {"coalesce(price, '1.234')", "numeric"}})
    EXPECT_EQ(Compiled(text, table).type().text(), type) << text;
}

TEST(Expressions, AnExactCastRefusesEveryLoss) {
  const auto result = [](const Value& value, const char* type) -> std::string {
    transform::Frame frame;
    try {
      return to_text(transform::cast_exactly(value, transform::parse_type(type), frame));
    } catch (const transform::BadValue&) {
      return "fails";
    }
  };
  EXPECT_EQ(result(Value::of(Kind::kDecimal, "2.50"), "numeric(4,1)"), "2.5");
  EXPECT_EQ(result(Value::of(Kind::kDecimal, "2.55"), "numeric(4,1)"), "fails");
  EXPECT_EQ(result(Value::float64(2), "int"), "2");
  EXPECT_EQ(result(Value::float64(2.5), "int"), "fails");
  EXPECT_EQ(result(Value::integer(INT64_MAX), "float"), "fails");
  EXPECT_EQ(result(Value::text("12345678901234567891"), "float"), "fails");
  EXPECT_EQ(result(Value::text("0.10"), "float"), "0.1");
  EXPECT_EQ(result(Value::integer(2), "boolean"), "fails");
  EXPECT_EQ(result(Value::text(" 007 "), "int"), "7");
  EXPECT_EQ(result(Value::text("äöü"), "varchar(3)"), "äöü");
  EXPECT_EQ(result(Value::text("äöü"), "varchar(2)"), "fails");
  EXPECT_EQ(result(Value::text("2026-03-01 09:30"), "date"), "fails");
  EXPECT_EQ(result(Value::of(Kind::kTimestamp, 0), "date"), "2000-01-01");
  EXPECT_EQ(result(Value::of(Kind::kTimestamp, 1), "date"), "fails");
}

}  // namespace
}  // namespace tailrace::test

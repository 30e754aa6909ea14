#include "model/row_difference.h"

#include <gtest/gtest.h>

#include <random>

#include "model/row.h"

namespace tailrace {
namespace {

Value some_value(std::mt19937& random) {
  static const std::string long_text(300, 'x');
  const std::array values = {Value(),
                             Value::integer(0),
                             Value::integer(-1),
                             Value::integer(256),
                             Value::integer(257),
                             Value::integer(INT64_MIN),
                             Value::of(Kind::kTimestampTz, 256),
                             Value::text(""),
                             Value::text("x"),
                             Value::text(long_text),
                             Value::text(std::string_view(long_text).substr(1))};
  return values.at(random() % values.size());
}

TEST(RowDifference, NamesTheChangedColumnsAndGivesTheOldRowBack) {
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the test is to be repeatable.
  for (std::size_t round = 0; round < 2000; ++round) {
    std::string before;
    std::string after;
    std::vector<std::size_t> changed;
    for (std::size_t at = 0; at <= round % 12; ++at) {
      const Value old = some_value(random);
      const Value next = random() % 3 == 0 ? some_value(random) : old;
      put_value(before, old);
      put_value(after, next);
      if (old != next) changed.push_back(at);
    }
    std::string difference;
    ASSERT_TRUE(put_difference(difference, before, after));
    std::string restored;
    restore_before(after, difference, restored);
    EXPECT_EQ(restored, before);
    std::vector<std::size_t> found;
    ChangedColumns columns(difference);
    while (const std::optional<std::size_t> at = columns.next()) found.push_back(*at);
    EXPECT_EQ(found, changed);
  }
}

TEST(RowDifference, RefusesRowsOfOtherWidths) {
  std::string narrow;
  put_value(narrow, Value::integer(1));
  std::string difference;
  EXPECT_FALSE(put_difference(difference, narrow, narrow + narrow));
  EXPECT_FALSE(put_difference(difference, narrow + narrow, narrow));
}

}  // namespace
}  // namespace tailrace

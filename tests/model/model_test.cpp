#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "model/calendar.h"
#include "model/json.h"
#include "model/report.h"
#include "model/value_text.h"
#include "tests/support/errors.h"
#include "tests/support/rows.h"

namespace tailrace::test {
namespace {

using enum Kind;
using namespace std::string_view_literals;

constexpr std::int64_t kHour = 3'600'000'000;

// Of any length and either sign.
std::int64_t any_number(std::mt19937_64& random) {
  const auto bits = static_cast<std::int64_t>(random());
  return bits >> (random() % 64);
}

TEST(Row, EveryKindOfValueComesBackAsItWent) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 500; ++round) {
    const std::string bytes(random() % 300, static_cast<char>(round));
    std::vector<Value> values = {Value{kNull}, Value{kUnchanged}};
    for (auto code = static_cast<int>(kBool); code <= static_cast<int>(kOther); ++code) {
      const auto kind = static_cast<Kind>(code);
      values.push_back(holds_bytes(kind) ? Value::of(kind, bytes) : Value::of(kind, any_number(random)));
    }
    std::string row;
    for (const Value& value : values) put_value(row, value);
    std::vector<Value> read;
    for (RowReader reader(row); !reader.done();) read.push_back(reader.next());
    ASSERT_EQ(read, values) << "round " << round;
  }
}

TEST(Row, IntegersSortAsBytesInTheirNaturalOrder) {
  std::mt19937_64 random(2);
  std::vector<std::int64_t> numbers = {INT64_MIN, -257, -256, -2, -1, 0, 1, 255, 256, INT64_MAX};
  while (numbers.size() < 5000) numbers.push_back(any_number(random));
  std::ranges::sort(numbers);
  for (std::size_t at = 1; at < numbers.size(); ++at) {
    const std::string low = key_of(numbers[at - 1]);
    const std::string high = key_of(numbers[at]);
    ASSERT_EQ(low < high, numbers[at - 1] < numbers[at]) << numbers[at];
    ASSERT_LE(sort_prefix(low), sort_prefix(high)) << numbers[at];
  }
}

TEST(Row, NullIsNotEmptyTextAndEveryNanIsTheSame) {
  EXPECT_NE(row_of({Value{}}), row_of({Value::text("")}));
  EXPECT_EQ(row_of({Value::float64(-std::nan("7"))}), row_of({Value::float64(std::nan(""))}));
}

TEST(Row, AProjectionFollowsTheOrderOfItsPositions) {
  std::string out;
  project_row(row_of({Value::integer(7), Value{}, Value::text("c")}), std::vector<std::size_t>{2, 0}, out);
  EXPECT_EQ(show(out), "(c,7)");
}

TEST(Damage, ACutOrUnknownValueIsRefused) {
  for (const std::string& row : {key_of(INT64_MAX), row_of({Value::text("some text")})}) {
    for (std::size_t size = 0; size < row.size(); ++size) {
      EXPECT_TRUE(fails(Fault::kOperatorAction, "damaged", [&] { RowReader(row.substr(0, size)).next(); }));
    }
  }
  for (const std::string_view row : {"\x03"sv, "\x11"sv, "\xff"sv}) {
    EXPECT_TRUE(fails(Fault::kOperatorAction, "damaged", [&] { RowReader(row).next(); })) << to_hex(row);
  }
}

TEST(Damage, ACutSchemaIsRefusedAndAWholeOneComesBack) {
  Schema schema = table_of("items", {"name"});
  schema.fingerprints = true;
  const std::string bytes = schema.encode();
  EXPECT_EQ(Schema::decode(bytes), schema);
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_TRUE(
        fails(Fault::kOperatorAction, "damaged", [&] { return Schema::decode(bytes.substr(0, size)); }));
  }
}

TEST(Damage, AnEndlessNumberOrAnUnknownReportIsRefused) {
  const std::string endless(11, '\x80');
  EXPECT_TRUE(fails(Fault::kOperatorAction, "damaged", [&] { return ByteReader(endless).varint(); }));
  EXPECT_TRUE(fails(Fault::kOperatorAction, "damaged", [] { return Reports::decode("\x63\x01"); }));
}

struct Spelling {
  Kind kind;
  std::string_view text;
  std::int64_t number = 0;
};

TEST(Calendar, TextAndNumbersAgreeBothWays) {
  for (const Spelling& each :
       std::initializer_list<Spelling>{{kDate, "2000-03-01", 60},
                                       {kDate, "1970-01-01", -10'957},
                                       {kDate, "0001-01-01", -730'119},
                                       {kDate, "0001-12-31 BC", -730'120},
                                       {kDate, "4714-11-24 BC", -2'451'545},
                                       {kDate, "infinity", kInfinity},
                                       {kTime, "24:00:00", 24 * kHour},
                                       {kTime, "00:00:00.000001", 1},
                                       {kTimestamp, "1999-12-31T23:59:59.999999", -1},
                                       {kTimestamp, "-infinity", kMinusInfinity},
                                       {kTimestampTz, "0001-12-31T00:00:00Z BC", -730'120 * (24 * kHour)}}) {
    EXPECT_EQ(to_text(Value::of(each.kind, each.number)), each.text);
    EXPECT_EQ(parse_temporal(each.kind, each.text), Value::of(each.kind, each.number)) << each.text;
  }
}

TEST(Calendar, OffsetsAreTakenIntoUtc) {
  for (const char* text :
       {"2000-01-01 12:00", "2000-01-01T12:00:00Z", "2000-01-01 17:30:00+05:30", "2000-01-01 17:30+0530",
        "2000-01-01 04:00:00-08", "2000-01-01 12:19:32+00:19:32"}) {
    EXPECT_EQ(parse_temporal(kTimestampTz, text), Value::of(kTimestampTz, 12 * kHour)) << text;
  }
}

TEST(Calendar, TextThatWouldLoseOrChangeAPartIsRefused) {
  for (const Spelling& each : std::initializer_list<Spelling>{{kDate, ""},
                                                              {kDate, "1900-02-29"},
                                                              {kDate, "0000-01-01"},
                                                              {kDate, "2000-13-01"},
                                                              {kDate, "2000-01-01 00:00:01"},
                                                              {kTime, "24:00:01"},
                                                              {kTime, "23:59:60"},
                                                              {kTime, "00:00:00.0000001"},
                                                              {kTime, "12:30.5"},
                                                              {kTime, "infinity"},
                                                              {kTimestamp, "2000-01-01 12:00:00+02"},
                                                              {kTimestamp, "9999999-01-01 00:00:00"},
                                                              {kTimestampTz, "2000-01-01 12:00:00 CET"}}) {
    EXPECT_FALSE(parse_temporal(each.kind, each.text).has_value()) << each.text;
  }
}

TEST(Text, ValuesAreSpeltExactly) {
  EXPECT_EQ(show(row_of({Value::of(kBool, 1), Value::integer(INT64_MIN), Value::of(kUnsigned, -1),
                         Value::float32(0.1F), Value::float64(0.1 + 0.2), Value::float64(-HUGE_VAL),
                         Value::of(kBytes, "\0\xff"sv), Value::of(kUuid, "0123456789abcdef")})),
            "(true,-9223372036854775808,18446744073709551615,0.1,0.30000000000000004,-Infinity,\\x00ff,"
            "30313233-3435-3637-3839-616263646566)");
}

TEST(Text, HexAndNumbersMustBeWhole) {
  EXPECT_EQ(from_hex("4A-4b"), "JK");
  for (const char* bad : {"4", "4g", "4a-", "+4"}) EXPECT_EQ(from_hex(bad), std::nullopt) << bad;
  for (const char* bad : {"", "1x", " 1", "2147483648"})
    EXPECT_EQ(parse_number<int>(bad), std::nullopt) << bad;
}

TEST(EventJson, AnEventIsOneLineWithEveryField) {
  const std::string before = row_of({Value::integer(7), Value{}});
  const std::string after = row_of({Value::integer(7), Value::text("a\"\n\0ü"sv)});
  std::string out;
  EventJson("shop", table_of("items", {"name"}))
      .put(out, {.seq = 3,
                 .label = Label::kChanged,
                 .key = key_of(7),
                 .before = before,
                 .after = after,
                 .origin = {.time = kHour, .position = "0/1", .tx = "9"}});
  EXPECT_EQ(out, R"({"seq":3,"source":"shop","table":"items","label":"changed","key":{"id":7},)"
                 R"("before":{"id":7,"name":null},"after":{"id":7,"name":"a\"\n\u0000ü"},)"
                 R"("time":"2000-01-01T01:00:00.000000Z","position":"0/1","tx":"9","scan":false})"
                 "\n");
}

TEST(EventJson, ALargeValueStandsBetweenItsNeighbours) {
  const std::string text(10'000, 'x');
  const std::string after = row_of({Value::integer(1), Value::text(text + "\n"), Value::integer(2)});
  std::string out;
  EventJson("shop", table_of("items", {"a", "b"})).put(out, {.key = key_of(1), .after = after});
  EXPECT_NE(out.find(R"("after":{"id":1,"a":")" + text + R"(\n","b":2},"time":)"), std::string::npos);
}

TEST(EventJson, WhatJsonCannotHoldIsSpeltOutAndNotLost) {
  const std::string after = row_of(
      {Value::integer(1), Value::of(kDecimal, "1.50"), Value::float64(std::nan("")), Value::text("\xff")});
  std::string out;
  EventJson("shop", table_of("items", {"a", "b", "c"}))
      .put(out, {.seq = 1, .key = key_of(1), .after = after, .origin = {.scan = true}});
  EXPECT_EQ(out, R"({"seq":1,"source":"shop","table":"items","label":"new","key":{"id":1},"before":null,)"
                 R"("after":{"id":1,"a":"1.50","b":"NaN","c":{"hex":"ff"}},)"
                 R"("time":"2000-01-01T00:00:00.000000Z","position":null,"tx":null,"scan":true})"
                 "\n");
}

}  // namespace
}  // namespace tailrace::test

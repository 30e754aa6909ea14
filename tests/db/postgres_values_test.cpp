// Values on their way out of and into PostgreSQL, with the server as the judge.

#include <gtest/gtest.h>

#include <random>

#include "db/postgres/database.h"
#include "db/postgres/numeric.h"
#include "db/postgres/types.h"
#include "db/postgres/write/encoder.h"
#include "tests/support/errors.h"
#include "tests/support/postgres.h"
#include "tests/support/rows.h"

namespace tailrace::test {
namespace {

namespace postgres = db::postgres;
using postgres::Format;
using namespace std::string_view_literals;

struct PostgresValues : testing::Test {
  // Makes the table `samples` anew, and returns its only column.
  db::ColumnInfo column_of(const std::string& type) {
    database.execute("DROP TABLE IF EXISTS samples; CREATE TABLE samples (v " + type + ")");
    return database.describe({{.table = "samples"}}).at(0).columns.at(0);
  }

  // The fields of `samples` as the server sends them in binary.
  Lines binary_fields() {
    constexpr std::size_t kHeaderBytes = 19;
    std::string data;
    database.connection().copy_out("COPY samples TO STDOUT (FORMAT binary)",
                                   [&](std::string_view message) { data += message; });
    Lines fields;
    ByteReader in(std::string_view(data).substr(kHeaderBytes));
    while (in.fixed<std::int16_t>() == 1) fields.emplace_back(in.take(in.fixed<std::uint32_t>()));
    return fields;
  }

  // Fills `samples` with some fixed literals and 300 results of `random`. Each must decode to the same
  // bytes from binary and from text, and encode to a field that the server prints as before.
  void check_type(const std::string& type, const Lines& literals, const std::string& random) {
    SCOPED_TRACE(type + ", after setseed(0.5)");
    const db::ColumnInfo column = column_of(type);
    for (const std::string& each : literals)
      database.connection().run("INSERT INTO samples VALUES ($1)", {each});
    database.execute("SELECT setseed(0.5); INSERT INTO samples SELECT (" + random + ")::" + type +
                     " FROM generate_series(1, 300)");
    const db::TextRows texts = database.query("SELECT v FROM samples");
    const Lines fields = binary_fields();
    ASSERT_EQ(fields.size(), literals.size() + 300);
    postgres::Encoder encoder(column, true);
    for (std::size_t at = 0; at < fields.size(); ++at) {
      std::string from_binary;
      std::string from_text;
      postgres::put_from_binary(from_binary, column, fields[at]);
      postgres::put_from_text(from_text, column, texts[at][0]);
      ASSERT_EQ(to_hex(from_binary), to_hex(from_text)) << texts[at][0];
      ASSERT_EQ(printed(encoder, RowReader(from_binary).next()), texts[at][0]);
    }
  }

  // What the server makes of the encoded value.
  std::string printed(postgres::Encoder& encoder, const Value& value) {
    std::string field;
    encoder.put_field(field, value);
    const std::string sql =
        "SELECT format('%s', $1::" + std::string(postgres::builtin_name(encoder.wire_type())) +
        "::" + encoder.column().type.declared + ")";
    return database.connection().run(sql, {field.substr(4)}, Format::kBinary).text(0, 0);
  }

  postgres::Postgres database{new_postgres_database(), db::Purpose::kTarget, {}};
};

TEST_F(PostgresValues, NumericsConvertAsTheServerConvertsThem) {
  std::mt19937 random(3);
  const auto digits = [&] {
    std::string text(1 + (random() % 24), '0');
    for (char& digit : text) digit = random() % 2 == 0 ? '0' : static_cast<char>('0' + (random() % 10));
    return text;
  };
  Lines texts = {"0",   "0.000",    "-0.00001",  "10000",
                 "NaN", "Infinity", "-Infinity", std::string(131'072, '9') + "." + std::string(16'383, '9')};
  while (texts.size() < 500) {
    std::string& text = texts.emplace_back(random() % 2 == 0 ? "-" : "");
    text += random() % 4 == 0 ? "0" : digits();
    if (random() % 4 != 0) text += "." + digits();
  }
  postgres::Encoder encoder(column_of("numeric"), true);
  const postgres::Result inserted = database.connection().run(
      "INSERT INTO samples SELECT unnest($1::numeric[]) RETURNING v", {postgres::array_literal(texts)});
  const db::TextRows stored = database.query("SELECT v FROM samples");  // Not always in that order.
  const Lines fields = binary_fields();
  for (std::size_t at = 0; at < texts.size(); ++at) {
    std::string text;
    text = std::string(postgres::numeric_to_text(fields.at(at), text));
    ASSERT_EQ(text, stored[at][0]);
    ASSERT_EQ(printed(encoder, Value::of(Kind::kDecimal, texts[at])), inserted.text(static_cast<int>(at), 0));
  }
}

TEST_F(PostgresValues, NumbersAreTheSameInBinaryAndAsText) {
  check_type("boolean", {}, "random() < 0.5");
  check_type("smallint", {"-32768", "32767"}, "(random() - 0.5) * 6e4");
  check_type("integer", {"-2147483648"}, "(random() - 0.5) * 4e9");
  check_type("bigint", {"-9223372036854775808", "9223372036854775807"}, "(random() - 0.5) * 1e19");
  check_type("real", {"NaN", "-Infinity", "-0", "1e-45", "3.4028235e38"}, "10 ^ (random() * 70 - 35)");
  check_type("float8", {"NaN", "Infinity", "-0", "5e-324"}, "-(10 ^ (random() * 600 - 300))");
  check_type("numeric(12,3)", {"NaN", "0", "999999999.999"}, "(random() - 0.5) * 1e6");
}

TEST_F(PostgresValues, TimesAreTheSameInBinaryAndAsText) {
  check_type("date", {"infinity", "-infinity", "4714-11-24 BC", "5874897-12-31", "0001-02-29 BC"},
             "date '2000-01-01' + ((random() - 0.5) * 4e6)::int");
  check_type("time", {"00:00", "24:00"}, "time '00:00' + random() * interval '24h'");
  for (const char* type : {"timestamp", "timestamptz"}) {
    check_type(type, {"infinity", "-infinity", "4714-11-24 BC", "294276-12-31 23:59:59.999999"},
               "timestamp '2000-01-01' + (random() - 0.5) * interval '4000000 days'");
  }
}

TEST_F(PostgresValues, StringsAreTheSameInBinaryAndAsText) {
  check_type("text", {"", " ü𝄞\t\n\\ "}, "md5(random()::text)");
  check_type("char(5)", {"", "üüüüü"}, "left(md5(random()::text), 3)");
  check_type("bytea", {"", "\\x00ff"}, "decode(md5(random()::text), 'hex')");
  check_type("uuid", {}, "md5(random()::text)");
  for (const char* type : {"json", "jsonb"}) {
    check_type(type, {R"({"b": 1.0,  "a": null})", "null"}, "json_build_array(random())");
  }
}

TEST_F(PostgresValues, TheEncoderTakesWhatFitsExactlyAndRefusesTheRest) {
  struct Case {
    std::string type;
    Value fitting;
    std::string stored;
    Value unfit;
  };
  const auto decimal = [](std::string_view digits) { return Value::of(Kind::kDecimal, digits); };
  for (const Case& each : std::vector<Case>{
           {"boolean", Value::integer(1), "t", Value::integer(2)},
           {"smallint", Value::integer(32767), "32767", Value::integer(32768)},
           {"integer", Value::float64(2), "2", Value::float64(2.5)},
           {"integer NOT NULL", decimal("-3.00"), "-3", Value{}},
           {"bigint", Value::of(Kind::kUnsigned, 1), "1", Value::of(Kind::kUnsigned, -1)},
           {"real", Value::float64(0.5), "0.5", Value::float64(0.1)},
           {"float8", Value::integer(3), "3", Value::integer((std::int64_t{1} << 53) + 1)},
           {"numeric", Value::float64(0.1), "0.1", Value::text("1,5")},
           {"numeric(4,2)", decimal("1.230"), "1.23", decimal("1.235")},
           {"numeric(4,2)", decimal("-99.99"), "-99.99", decimal("100")},
           {"numeric(2,-2)", decimal("1200"), "1200", decimal("1250")},
           {"varchar(2)", Value::text("üü"), "üü", Value::text("ab ")},
           {"text", Value::integer(7), "7", Value::text("a\0b"sv)},
           {"text", Value::text("ü"), "ü", Value::text("\xff")},
           {"date", Value::text("2024-02-29"), "2024-02-29", Value::text("2024-02-29 10:00")},
           {"time(3)", Value::of(Kind::kTime, 1000), "00:00:00.001", Value::of(Kind::kTime, 1001)},
           {"timestamp", Value::of(Kind::kTimestamp, 0), "2000-01-01 00:00:00",
            Value::of(Kind::kTimestampTz, 0)},
           {"bytea", Value::text("a"), "\\x61", Value::integer(1)},
           {"uuid", Value::text("000000000000000000000000000000FF"), "00000000-0000-0000-0000-0000000000ff",
            Value::text("00ff")}}) {
    SCOPED_TRACE(each.type);
    postgres::Encoder encoder(column_of(each.type), false);
    EXPECT_EQ(printed(encoder, each.fitting), each.stored);
    std::string field;
    EXPECT_TRUE(fails(Fault::kRejected, "column \"v\"", [&] { encoder.put_field(field, each.unfit); }));
  }
}

}  // namespace
}  // namespace tailrace::test

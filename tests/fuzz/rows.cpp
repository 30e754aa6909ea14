// The first piece of the input is a schema. Each other one is a letter, and then a row of that schema (r), a
// batch of reports (b), an entry of the row index (e) or a segment of the log (s).

#include "base/text.h"
#include "model/json.h"
#include "model/report.h"
#include "model/row.h"
#include "model/value_text.h"
#include "stream/index/entry.h"
#include "stream/log/segment.h"
#include "tests/fuzz/target.h"

namespace tailrace::fuzz {
namespace rows {
namespace {

std::string read_row(const Schema& schema, std::string_view row) {
  for (RowReader reader(row); !reader.done();) {
    const Value value = reader.next();
    std::string again;
    put_value(again, value);
    expect_no_error([&] { expect(RowReader(again).next() == value, "a value that is read back"); });
    if (value.kind < Kind::kDate || value.kind > Kind::kTimestampTz) continue;
    expect(parse_temporal(value.kind, to_text(value)).value_or(value) == value, "a time that is read back");
  }
  std::string key;
  project_row(row, schema.key, key);
  std::string scratch;
  return schema.describe_key(key) + " " + shown(schema.compared_part(row, scratch));
}

std::string read_reports(std::string_view bytes) {
  const Reports reports = Reports::decode(bytes);
  std::string text;
  for (const Report& report : reports.items) {
    text += reports.origins.at(report.origin).tx;
    text += report.kind == ReportKind::kMetadata ? std::string(report.row) : shown(report.key);
  }
  return text;
}

std::string read_segment(const Schema& schema, std::string_view bytes) {
  const stream::Segment segment{std::string(bytes)};
  EventJson json("s", schema);
  std::string text;
  stream::Segment::Reader reader(segment);
  while (const Event* event = reader.next()) json.put(text, *event);
  return text;
}

std::string read_piece(const Schema& schema, ByteReader in) {
  switch (in.byte()) {
    case 'b':
      return read_reports(in.rest());
    case 'e':
      return shown(stream::Entry::decode(in.rest()).row());
    case 's':
      return read_segment(schema, in.rest());
    default:
      return read_row(schema, in.rest());
  }
}

std::string play(std::string_view input) {
  const std::vector<std::string> pieces = pieces_of(input);
  const Schema schema = Schema::decode(pieces[0]);
  expect_no_error([&] { expect(Schema::decode(schema.encode()) == schema, "a schema that is read back"); });
  expect(schema.key_signature().empty() == schema.key.empty(), "a signature for a key");
  std::string text;
  for (const std::string& piece : std::span(pieces).subspan(1)) text += read_piece(schema, ByteReader(piece));
  return text;
}

std::string encoded(std::initializer_list<Value> values) {
  std::string row;
  for (const Value& value : values) put_value(row, value);
  return row;
}

std::string reports_of(const std::string& key, const std::string& row) {
  ReportBatch batch;
  batch.set_metadata("name", "note ");
  batch.origin({.position = "0/1", .tx = "x"});
  batch.scan_begin(1);
  batch.row(1, key, row, key, ReportKind::kPartialRow);
  batch.gone(1, key);
  batch.scan_end(1, {0.5});
  batch.truncate(1);
  return std::string(batch.bytes());
}

std::string segment_of(Instant time, const std::string& key, const std::string& row) {
  const Origin origin{.time = time, .tx = "x"};
  stream::SegmentBuilder builder;
  builder.add(origin, {.key = key, .after = row, .other_key = key});
  return std::string(builder.build(7, 0, true).encoded());
}

std::vector<Seed> seeds() {
  using enum Kind;
  const Schema schema{
      .engine = "e",
      .name = {"", "t"},
      .columns = {{1, "k", {kInt, "int", "int"}, Type{kDecimal}}, {2, "v", {kText, "", "character(2)"}}},
      .key = {0},
      .compared = {0, 1}};
  const auto with = [&](const std::string& piece) { return from_pieces({schema.encode(), piece}); };
  const auto changed = [&](const std::function<void(Schema&)>& change) {
    Schema other = schema;
    change(other);
    return other.encode();
  };
  const std::string key = encoded({Value::integer(-7)});
  const std::string row = key + encoded({Value::text("\"\xff")});
  const std::string json_start =
      R"({"seq":7,"source":"s","table":"t","label":"new","key":{"k":-7},"before":null,"after":{"k":-7,"v":{"hex":"22ff"}},)";
  const std::string json_end = R"(,"position":null,"tx":"x","scan":false})" + std::string("\n");
  return {
      {"numbers",
       with('r' + key +
            encoded({{},
                     Value::of(kBool, 1),
                     Value::of(kUnsigned, -1),
                     Value::float32(0.1F),
                     Value::float64(1e300)})),
       "k = -7 (-7,NULL,true,18446744073709551615,0.1,1e+300)"},
      {"times",
       with('r' + encoded({Value::of(kDate, -730120), Value::of(kTime, 1), Value::of(kTimestamp, kInfinity),
                           Value::of(kTimestampTz, -1)})),
       "k = '0001-12-31 BC' (0001-12-31 BC,00:00:00.000001,infinity,1999-12-31T23:59:59.999999Z)"},
      {"strings",
       with('r' + key +
            encoded({Value::of(kDecimal, "1.50"), Value::of(kBytes, "a"), Value::of(kJson, "[]"),
                     Value::of(kUuid, std::string(16, '\21'))})),
       "k = -7 (-7,1.50,\\x61,[],11111111-1111-1111-1111-111111111111)"},
      {"reports", with('b' + reports_of(key, row)), "note x()x(-7)x(-7)x()x()"},
      {"an entry", with('e' + hex("01 01") + key), "(-7)"},
      {"a segment", with('s' + segment_of(1, key, row)),
       json_start + R"("time":"2000-01-01T00:00:00.000001Z")" + json_end},
      {"the first instant", with('s' + segment_of(INT64_MIN, key, row)),
       json_start + R"("time":"290279-12-22T19:59:05.224192Z")" + json_end},
      {"the lowest time and date",
       with('r' + key + encoded({Value::of(kTime, INT64_MIN), Value::of(kDate, INT64_MIN + 1)})),
       "k = -7 (-7,-2562047788:00:54.775808,25252734927764556-06-07 BC)"},
      {"a short UUID", with('r' + key + encoded({Value::of(kUuid, "a")}))},
      {"a key past the columns", changed([](Schema& other) { other.key = {2}; })},
      {"a compared column past them", changed([](Schema& other) { other.compared = {2}; })},
      {"an unknown kind", changed([](Schema& other) { other.columns[0].type.kind = static_cast<Kind>(17); })},
  };
}

}  // namespace
}  // namespace rows

Target rows_target() { return {"rows", rows::play, rows::seeds}; }

}  // namespace tailrace::fuzz

#include <gtest/gtest.h>

#include <fstream>
#include <sstream>

#include "model/report.h"
#include "stream/stream.h"
#include "tests/support/events.h"
#include "tests/support/folder.h"

namespace tailrace::test {
namespace {

// No part of it repeats, so compression leaves it as it is.
constexpr std::string_view kSecret = "Qz7Kw2Xv9Jp4Ym6B";

struct Erasure : testing::Test {
  Erasure() {
    open();
    schema = *stream->catalog().add(table_of("people", {"ssn"}));
    other = *stream->catalog().add(table_of("items", {"name"}));
    store_person(1);
    store_person(2);
    store_rows(*stream, other, 7, 7);
    stream->log().trim({.retain = Duration(0)}, 1, 1);
  }

  void open() {
    stream.reset();
    stream = std::make_unique<stream::Stream>(folder / "stream", stream::Access::kWrite);
  }

  void store_person(int id) const {
    static constexpr Origin kOrigin;
    const std::string row = row_of({Value::integer(id), Value::text(kSecret)});
    const std::string violation = RuleViolation{std::string(kSecret), {"rule"}}.encode();
    stream::Checkpoint checkpoint(*stream, 0);
    checkpoint.add(schema, kOrigin, {.schema = schema.id, .key = key_of(id), .after = row});
    checkpoint.put_entry(schema.table_id, key_of(id), {stream::Entry::Form::kRow, schema.id, row});
    checkpoint.transform_state().put(
        stream::TransformKeySpace::kHeld, schema.table_id, key_of(id),
        stream::HeldRow{.schema = schema.id, .violation = violation, .row = row}.encode());
    checkpoint.commit(true);
  }

  [[nodiscard]] bool is_in_a_file() const {
    return std::ranges::any_of(std::filesystem::directory_iterator(folder / "stream"), [](const auto& file) {
      std::ostringstream bytes;
      bytes << std::ifstream(file.path()).rdbuf();
      return bytes.str().find(kSecret) != std::string::npos;
    });
  }

  [[nodiscard]] Lines contents() const {
    Lines lines;
    stream->log().each(1, stream->log().head().whole, [&](const Event& event) {
      lines.push_back(std::to_string(event.seq) + " " + show(event.after));
    });
    stream->index().each(schema.table_id, {}, [&](std::string_view, const stream::Entry& entry) {
      lines.push_back("index " + show(entry.row()));
      return true;
    });
    return lines;
  }

  Folder folder;
  std::unique_ptr<stream::Stream> stream;
  Schema schema;
  Schema other;
};

TEST_F(Erasure, AnErasedValueIsInNoFileAndTheRestStays) {
  const std::string null = show(row_of({Value::integer(2), {}})).substr(2);
  ASSERT_TRUE(is_in_a_file());
  for (int round = 0; round < 2; ++round) {
    stream->erase_columns(schema.table_id, {{.id = schema.columns[1].id}});
    EXPECT_FALSE(is_in_a_file());
    open();
    EXPECT_EQ(contents(), (Lines{"2 (2" + null, "3 (7,x)", "index (1" + null, "index (2" + null}));
  }
  stream->log().trim({.retain = Duration(0)}, 3, 1);
  EXPECT_EQ(stream->log().head().bytes, 0);
}

TEST_F(Erasure, AnErasedKeyTakesItsRowsAlongAndOtherEventsKeepTheirNumbers) {
  stream->erase_columns(schema.table_id, {{.id = schema.columns[0].id}});
  EXPECT_FALSE(is_in_a_file());
  open();
  EXPECT_EQ(contents(), Lines{"3 (7,x)"});
  EXPECT_EQ(stream->catalog().table(schema.table_id).rows(), 0);
  EXPECT_TRUE(stream->catalog().table(schema.table_id).missed_rows);
}

}  // namespace
}  // namespace tailrace::test

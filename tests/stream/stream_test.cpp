#include "stream/stream.h"

#include <gtest/gtest.h>

#include <fstream>

#include "base/system.h"
#include "tests/support/errors.h"
#include "tests/support/events.h"
#include "tests/support/folder.h"

namespace tailrace::test {
namespace {

using stream::Access;
using stream::Checkpoint;
using stream::OffsetRelation;

constexpr Instant kSecond = 1'000'000;

struct Streams : testing::Test {
  Streams() {
    open("stream");
    schema = *stream->catalog().add(table_of("items", {"name"}));
  }

  void open(std::string_view name) {
    stream.reset();
    stream = std::make_unique<stream::Stream>(folder / name, Access::kWrite);
  }

  // Events 1 to 4, each in a segment of its own that is stored at that many seconds.
  void store_four() const {
    for (int id = 1; id <= 4; ++id) store_rows(*stream, schema, id, id, true, id * kSecond);
  }

  // The events, the index, the count of rows and the position.
  [[nodiscard]] Lines contents() const {
    Lines lines = events_of(*stream);
    stream->index().each(schema.table_id, {}, [&](std::string_view key, const stream::Entry& entry) {
      lines.push_back("index " + show(key) + " " + show(entry.row()));
      return true;
    });
    lines.push_back("rows " + std::to_string(stream->catalog().table(schema.table_id).rows()));
    lines.push_back("position " + stream->metadata("position").value_or("none"));
    return lines;
  }

  void fill(Checkpoint& checkpoint) const {
    add_rows(checkpoint, schema, 1, 1);
    checkpoint.put_unlogged_entry(schema.table_id, key_of(1),
                                  {stream::Entry::Form::kRow, schema.id, key_of(7)});
    checkpoint.set_metadata("position", "p");
  }

  Folder folder;
  std::unique_ptr<stream::Stream> stream;
  Schema schema;
};

TEST_F(Streams, ACheckpointStoresEverythingOrNothing) {
  const Lines nothing = {"rows 0", "position none"};
  const Lines everything = {"new (1) - (1,x)", "index (1) (7)", "rows 1", "position p"};
  for (const bool commits : {false, true}) {
    {
      Checkpoint checkpoint(*stream, 0);
      fill(checkpoint);
      EXPECT_EQ(contents(), nothing);
      if (commits) checkpoint.commit(true);
    }
    EXPECT_EQ(contents(), commits ? everything : nothing);
    open("stream");
    EXPECT_EQ(contents(), commits ? everything : nothing);
  }
}

TEST_F(Streams, ReopeningKeepsTheIdAndSchemasAndNumbersOn) {
  store_rows(*stream, schema, 1, 2);
  const StreamOffset before = stream->offset(2);
  open("stream");
  store_rows(*stream, schema, 3, 3);
  EXPECT_EQ(events_of(*stream, 1), (Lines{"new (2) - (2,x)", "new (3) - (3,x)"}));
  EXPECT_EQ(stream->catalog().schema(schema.id), schema);
  EXPECT_EQ(stream->id(), before.stream);
  EXPECT_NE(stream->offset(2).epoch, before.epoch);
}

TEST_F(Streams, AReaderCanOpenAFolderThatIsBeingWritten) {
  store_rows(*stream, schema, 1, 1);
  const stream::Stream reader(folder / "stream", Access::kRead);
  store_rows(*stream, schema, 2, 2);
  EXPECT_EQ(events_of(reader), Lines{"new (1) - (1,x)"});
  EXPECT_EQ(reader.offset(1), stream->offset(1));
}

TEST_F(Streams, ALargeCheckpointIsReadInPiecesOfWhichOnlyTheLastEndsWhole) {
  store_rows(*stream, schema, 1, 50'000);
  std::vector<bool> ends;
  for (Seq after = 0; after < 50'000;) {
    const std::deque<stream::Segment> piece = stream->log().read(after, 50'000, 1);
    ASSERT_EQ(piece.size(), 1U);
    ASSERT_EQ(piece[0].first_seq(), after + 1);
    after = piece[0].last_seq();
    ends.push_back(piece[0].ends_whole());
  }
  ASSERT_GT(ends.size(), 1U);
  std::vector<bool> expected(ends.size() - 1, false);
  expected.push_back(true);
  EXPECT_EQ(ends, expected);
}

TEST_F(Streams, OldEventsAreTrimmedAndReadingThemFailsClearly) {
  store_four();
  stream->log().trim({.retain = std::chrono::seconds(10)}, 4, (12 * kSecond) + 1);
  open("stream");
  EXPECT_EQ(events_of(*stream, 2), (Lines{"new (3) - (3,x)", "new (4) - (4,x)"}));
  EXPECT_TRUE(fails(Fault::kOperatorAction, "event 2 is no longer retained", [&] { events_of(*stream, 1); }));
}

TEST_F(Streams, ALogThatIsTooLargeLosesItsOldestEvents) {
  store_four();
  const std::uint64_t each = stream->log().head().bytes / 4;
  stream->log().trim({.max_bytes = each + 1}, 4, 5 * kSecond);
  EXPECT_EQ(stream->log().head().trimmed, 3U);
  EXPECT_EQ(stream->log().head().bytes, each);
}

TEST_F(Streams, NothingPastLoadedIsEverTrimmed) {
  store_rows(*stream, schema, 1, 1);
  store_rows(*stream, schema, 2, 3);
  stream->log().trim({.retain = Duration(0), .max_bytes = 0}, 2, kSecond);
  EXPECT_EQ(stream->log().head().trimmed, 1U);
  EXPECT_EQ(events_of(*stream, 2), Lines{"new (3) - (3,x)"});
}

TEST_F(Streams, AnOffsetIsOursOnlyAsFarAsItsEpochCame) {
  store_rows(*stream, schema, 1, 2);
  const StreamOffset reached = stream->offset(2);
  const StreamOffset beyond = stream->offset(3);
  EXPECT_EQ(stream->judge(beyond), OffsetRelation::kAhead);
  open("stream");
  store_rows(*stream, schema, 3, 4);
  EXPECT_EQ(stream->judge(reached), OffsetRelation::kOurs);
  EXPECT_EQ(stream->judge(beyond), OffsetRelation::kAhead);
  open("another");
  EXPECT_EQ(stream->judge(reached), OffsetRelation::kForeign);
}

TEST_F(Streams, ARestoredFolderNeverTakesItsReusedNumbersForLoadedOnes) {
  store_rows(*stream, schema, 1, 1);
  const StreamOffset backed_up = stream->offset(1);
  stream.reset();
  std::filesystem::copy(folder / "stream", folder / "backup", std::filesystem::copy_options::recursive);
  open("stream");
  store_rows(*stream, schema, 2, 2);
  const StreamOffset lost = stream->offset(2);
  open("backup");
  store_rows(*stream, schema, 10, 20);
  EXPECT_EQ(stream->judge(backed_up), OffsetRelation::kOurs);
  EXPECT_EQ(stream->judge(lost), OffsetRelation::kAhead);
}

TEST_F(Streams, AnUnknownFormatIsRefusedAndLeftAlone) {
  stream.reset();
  std::ofstream(folder / "stream/WITNESS") << "format 99\n";
  EXPECT_TRUE(fails(Fault::kOperatorAction, "has format 99", [&] { open("stream"); }));
  EXPECT_EQ(read_file(folder / "stream/WITNESS", SIZE_MAX), "format 99\n");
}

TEST_F(Streams, OnlyASealedSpoolSurvivesARestart) {
  const auto restart = [&] {
    open("stream");
    stream->spool().drop_unsealed();
  };
  for (const char* part : {"lost", "lost", "lost"}) stream->spool().add(part);
  restart();
  EXPECT_FALSE(stream->spool().progress().has_value());
  for (const char* part : {"first", "second"}) stream->spool().add(part);
  stream->spool().seal();
  restart();
  EXPECT_EQ(stream->spool().progress().value_or(stream::Spool::Progress{}).parts, 2U);
  EXPECT_EQ((Lines{stream->spool().part(0), stream->spool().part(1)}), (Lines{"first", "second"}));
  EXPECT_TRUE(fails(Fault::kOperatorAction, "damaged", [&] { return stream->spool().part(2); }));
}

}  // namespace
}  // namespace tailrace::test

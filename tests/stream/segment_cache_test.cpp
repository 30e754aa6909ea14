// A reader that keeps up gets the log's last segments from memory.

#include <gtest/gtest.h>

#include "tests/support/errors.h"
#include "tests/support/events.h"
#include "tests/support/folder.h"

namespace tailrace::test {
namespace {

struct CachedSegments : testing::Test {
  // Two readings share their bytes only if neither came from the store.
  [[nodiscard]] bool is_cached(Seq seq) const {
    const auto read = [&] { return stream.log().read(seq - 1, stream.log().head().whole, 1).at(0); };
    const stream::Segment one = read();
    const stream::Segment other = read();
    return one.encoded().data() == other.encoded().data();
  }

  Folder folder;
  stream::Stream stream{folder / "stream", stream::Access::kWrite};
  Schema schema = *stream.catalog().add(table_of("items", {"name"}));
};

TEST_F(CachedSegments, TheyLeaveOnceTheyAreLoadedOrDropped) {
  for (int id = 1; id <= 3; ++id) store_rows(stream, schema, id, id);
  EXPECT_TRUE(is_cached(1));
  EXPECT_EQ(stream.log().read(0, 2, SIZE_MAX).size(), 2U);
  stream.log().trim({}, 1, 0);
  EXPECT_FALSE(is_cached(1));
  EXPECT_TRUE(is_cached(2));
  EXPECT_EQ(events_of(stream).size(), 3U);
  stream.log().skip_to(10, 0);
  EXPECT_TRUE(fails(Fault::kOperatorAction, "no longer retained", [&] { events_of(stream, 2); }));
  store_rows(stream, schema, 11, 11);
  EXPECT_EQ(events_of(stream, 10), Lines{"new (11) - (11,x)"});
}

TEST_F(CachedSegments, TheOldestMakeRoom) {
  const std::string row = row_of({Value::text(std::string(stream::SegmentCache::kMostBytes * 2 / 5, 'x'))});
  static constexpr Origin kOrigin;
  for (int id = 1; id <= 3; ++id) {
    stream::Checkpoint checkpoint(stream, 0);
    checkpoint.add(schema, kOrigin, {.schema = schema.id, .key = key_of(id), .after = row});
    checkpoint.commit(true);
  }
  EXPECT_FALSE(is_cached(1));
  EXPECT_TRUE(is_cached(2));
  EXPECT_TRUE(is_cached(3));
}

}  // namespace
}  // namespace tailrace::test

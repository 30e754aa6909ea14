#include "base/tagged.h"

#include <gtest/gtest.h>

#include <map>

#include "base/error.h"
#include "base/text.h"

namespace tailrace::test {
namespace {

struct EarlierRecord {
  std::string name;
  std::int64_t time = 0;
  bool is_shown = true;

  static void fields(auto& self, auto& field) {
    field(1, self.name);
    field(2, self.time);
    field(3, self.is_shown);
  }
  bool operator==(const EarlierRecord&) const = default;
};

struct LaterRecord {
  EarlierRecord first;
  std::optional<std::uint64_t> cursor;
  std::map<std::string, std::vector<std::string>> lists;

  static void fields(auto& self, auto& field) {
    EarlierRecord::fields(self.first, field);
    field(4, self.cursor);
    field(5, self.lists);
  }
  bool operator==(const LaterRecord&) const = default;
};

TEST(TaggedRecord, HasTheDocumentedLayout) {
  EXPECT_EQ(to_hex(encode_record(EarlierRecord{"hi", -2, false})), "8000060a0268691003");
}

TEST(TaggedRecord, KeepsZerosAndEmptyTextsThatArePresent) {
  const LaterRecord record{{"", INT64_MIN, false}, 0, {{"", {"", "a"}}, {"b", {}}}};
  EXPECT_EQ(decode_record<LaterRecord>(encode_record(record)), record);
}

TEST(TaggedRecord, SkipsUnknownFieldsAndReadsAbsentOnesAsZero) {
  const LaterRecord later{{"a", 7, true}, 3, {{"b", {"c"}}}};
  EXPECT_EQ(decode_record<EarlierRecord>(encode_record(later)), later.first);
  EXPECT_EQ(decode_record<LaterRecord>(encode_record(later.first)), LaterRecord{.first = later.first});
  EXPECT_FALSE(decode_record<EarlierRecord>("").is_shown);
}

TEST(TaggedRecord, IsRefusedIfCutShort) {
  const std::string bytes = encode_record(EarlierRecord{"a", 7, true});
  for (std::size_t size = 1; size < bytes.size(); ++size)
    EXPECT_THROW(static_cast<void>(decode_record<EarlierRecord>(bytes.substr(0, size))), Error) << size;
}

}  // namespace
}  // namespace tailrace::test

#include "base/json_builder.h"

#include <gtest/gtest.h>

#include <cstdint>

namespace tailrace {
namespace {

TEST(JsonBuilder, WritesEachKindOfValueAndEscapesNames) {
  const JsonObject object{{"a\"b", "x\n\\"},
                          {"flag", true},
                          {"most", UINT64_MAX},
                          {"none", std::optional<int>()},
                          {"lag", Json::fixed(1.5, 3)},
                          {"texts", std::vector<std::string>{"p", "q"}},
                          {"empty", JsonObject()}};
  EXPECT_EQ(Json(object).text(),
            R"({"a\"b": "x\n\\", "flag": true, "most": 18446744073709551615, "none": null, )"
            R"("lag": 1.500, "texts": ["p", "q"], "empty": {}})");
}

TEST(JsonBuilder, PutsTheGapAfterEachComma) {
  const JsonObject object{{"a", 1}, {"b", Json::array({-2, 3}, "\n")}};
  EXPECT_EQ(object.spaced("").text(), "{\"a\":1,\"b\":[-2,\n3]}");
  EXPECT_EQ(object.appended_to("{\"x\":\"}\"}\n").text(), "{\"x\":\"}\",\"a\":1,\"b\":[-2,\n3]}");
}

TEST(JsonBuilder, AStreamedArrayIsWholeAcrossItsParts) {
  StreamedJsonArray array;
  array.add(1);
  EXPECT_EQ(array.take(), "[1");
  array.add(2);
  EXPECT_EQ(array.finish(), ",\n 2]\n");
  EXPECT_EQ(StreamedJsonArray().finish(), "[]\n");
}

}  // namespace
}  // namespace tailrace

#include "api/request.h"

#include <gtest/gtest.h>

#include <set>

#include "base/bytes.h"

namespace tailrace::api {
namespace {

TEST(ApiRequest, ArgumentsAndTheCallerCrossTheSocket) {
  const Request sent{.command = ReplayRequest{{"shop", "dw", {"a*", "b"}}, "41", false, true},
                     .json = true,
                     .caller = {"on-call", true}};
  const Request received = Request::decode(sent.encode());
  const auto& replay = std::get<ReplayRequest>(received.command);
  EXPECT_EQ(std::tie(replay.source, replay.sink, replay.from), std::tuple("shop", "dw", "41"));
  EXPECT_EQ(join(replay.tables), "a*, b");
  EXPECT_TRUE(replay.wait && !replay.dry_run && received.json && received.caller.is_viewer);
  EXPECT_EQ(received.caller.token, "on-call");
}

TEST(ApiRequest, ZeroIsToldFromNothing) {
  EXPECT_EQ(std::get<TailRequest>(Request::decode(Request{TailRequest{.after = 0}}.encode()).command).after,
            0U);
  EXPECT_FALSE(std::get<TailRequest>(Request::decode(Request{TailRequest()}.encode()).command).after);
}

TEST(ApiRequest, EachCommandHasANameOfItsOwn) {
  const auto names = []<typename... Each>(const std::variant<Each...>&) {
    return std::set{Each::kName...};
  }(Command());
  EXPECT_EQ(names.size(), std::variant_size_v<Command>);
}

TEST(ApiRequest, AnotherVersionIsRefused) {
  for (const auto& [protocol, name] : {std::pair{"request/2", "status"}, {"request/3", "unheard-of"}}) {
    std::string bytes;
    put_string(bytes, protocol);
    put_string(bytes, name);
    EXPECT_THROW(static_cast<void>(Request::decode(bytes)), Error);
  }
}

}  // namespace
}  // namespace tailrace::api

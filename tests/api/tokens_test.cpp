#include "api/http/tokens.h"

#include <gtest/gtest.h>

#include <thread>

#include "jobs/history/lines.h"
#include "tests/support/folder.h"

namespace tailrace::api {
namespace {

// A state folder whose token was stored without the identity of its file.
class TokensWithoutIdentity : public testing::Test {
 protected:
  TokensWithoutIdentity() {
    std::filesystem::create_directory(state());
    folder_.write("state/tokens.lock", "");
    jobs::write_lines(state() / "tokens", {{"old", "operator", std::to_string(wall_clock()), "hash"}});
    std::this_thread::sleep_for(std::chrono::milliseconds(20));  // A file's clock has coarse ticks.
  }

  [[nodiscard]] std::filesystem::path state() const { return folder_ / "state"; }
  [[nodiscard]] std::filesystem::path copy() const {
    std::filesystem::copy(state(), folder_ / "copy");
    return folder_ / "copy";
  }

 private:
  test::Folder folder_;
};

TEST_F(TokensWithoutIdentity, CountWhereTheyWereMade) {
  EXPECT_EQ(Tokens(state()).list().size(), 1U);
  static_cast<void>(Tokens(state()).add("new", false));
  EXPECT_EQ(Tokens(state()).list().size(), 2U);
}

TEST_F(TokensWithoutIdentity, DoNotCountInACopyOfTheFolder) { EXPECT_EQ(Tokens(copy()).copied(), 1U); }

TEST_F(TokensWithoutIdentity, DoNotCountInABackup) {
  const std::filesystem::path backup = copy();
  std::filesystem::remove(backup / "tokens.lock");
  EXPECT_EQ(Tokens(backup).copied(), 1U);
  static_cast<void>(Tokens(backup).add("new", false));
  EXPECT_EQ(Tokens(backup).list().size(), 1U);
}

TEST_F(TokensWithoutIdentity, DoNotCountWhenCopiedOverALaterFile) {
  const std::filesystem::path backup = copy();
  Tokens(state()).remove("old");
  std::filesystem::copy_file(backup / "tokens", state() / "tokens",
                             std::filesystem::copy_options::overwrite_existing);
  EXPECT_EQ(Tokens(state()).copied(), 1U);
}

}  // namespace
}  // namespace tailrace::api

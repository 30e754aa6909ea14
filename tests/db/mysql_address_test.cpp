#include <fmt/core.h>
#include <gtest/gtest.h>

#include "db/mysql/client/address.h"
#include "tests/support/errors.h"

namespace tailrace::test {
namespace {

using db::mysql::Address;
using db::mysql::Tls;

Address parsed(const std::string& rest, const std::string& password_in_file = {}) {
  return Address::of({.engine = "mysql", .url = "mysql://" + rest, .password = password_in_file});
}

std::string parts(const std::string& rest) {
  const Address address = parsed(rest);
  return fmt::format("{}|{}|{}|{}|{}|{}", address.user, address.password, address.host, address.port,
                     address.socket, address.database);
}

TEST(MysqlAddress, ReadsEachPartOfAUrl) {
  EXPECT_EQ(parts("db1/shop"), "||db1|3306||shop");
  EXPECT_EQ(parts("cdc:a:b?c#d@db1:3307/shop?"), "cdc|a:b?c#d|db1|3307||shop");
  EXPECT_EQ(parts("c%40d:p%2F%25+@db1:/my%20shop"), "c@d|p/%+|db1|3306||my shop");
  EXPECT_EQ(parts("cdc@[::1]/shop"), "cdc||::1|3306||shop");
  EXPECT_EQ(parts("cdc@[fe80::1%25lo]:1/shop"), "cdc||fe80::1%lo|1||shop");
  EXPECT_EQ(parts("cdc@/shop?socket=/run/my%20sql"), "cdc|||3306|/run/my sql|shop");
  EXPECT_EQ(parts("cdc@localhost/shop?unix_socket=/run/s"), "cdc||localhost|3306|/run/s|shop");
  EXPECT_EQ(parts("cdc@%2Frun%2Fs/shop"), "cdc|||3306|/run/s|shop");
}

TEST(MysqlAddress, ThePasswordInTheUrlComesBeforeThatInAFile) {
  EXPECT_EQ(parsed("cdc@db1/shop", "filed").password, "filed");
  EXPECT_EQ(parsed("cdc:typed@db1/shop", "filed").password, "typed");
}

TEST(MysqlAddress, CertificatesImplyAMode) {
  EXPECT_EQ(parsed("db1/shop").tls, Tls::kPreferred);
  EXPECT_EQ(parsed("db1/shop?ssl-cert=c&ssl-key=k").tls, Tls::kRequired);
  EXPECT_EQ(parsed("db1/shop?ssl-ca=a").tls, Tls::kVerifyCa);
  EXPECT_EQ(parsed("db1/shop?sslMode=VERIFY_IDENTITY&ssl_ca=a").tls, Tls::kVerifyIdentity);
  EXPECT_EQ(parsed("db1/shop?sslmode=verify-full").tls, Tls::kVerifyIdentity);
  EXPECT_EQ(parsed("db1/shop?ssl-ca=a&ssl-mode=disabled").tls, Tls::kDisabled);
}

TEST(MysqlAddress, ABadUrlIsRefusedWithoutBeingQuoted) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"cdc:secret@db1", "names no database"},
      {"cdc:secret/shop", "no valid host and port"},
      {"cdc:secret@/shop", "no valid host and port"},
      {"cdc:secret@db1:0/shop", "no valid host and port"},
      {"cdc:secret@db1:65536/shop", "no valid host and port"},
      {"cdc:secret@::1/shop", "no valid host and port"},
      {"cdc:secret@[::1/shop", "no valid host and port"},
      {"cdc:secret@[::1]3307/shop", "no valid host and port"},
      {"cdc:secret%@db1/shop", "cannot be read"},
      {"cdc:secret%00@db1/shop", "cannot be read"},
      {"db1/shop?password=secret", "unknown or empty option"},
      {"db1/shop?ssl=true", "unknown or empty option"},
      {"db1/shop?ssl-ca=", "unknown or empty option"},
      {"db1/shop?ssl-mode=secret", "unknown ssl-mode"},
      {"db1/shop?ssl-mode=verify_ca", "needs the authority's certificate"},
      {"db1/shop?ssl-key=secret", "ssl-key without ssl-cert"}};
  for (const auto& each : cases) {
    EXPECT_TRUE(fails(Fault::kConfig, each.second, [&] { return parsed(each.first); })) << each.first;
    EXPECT_FALSE(fails(Fault::kConfig, "secret", [&] { return parsed(each.first); })) << each.first;
  }
}

}  // namespace
}  // namespace tailrace::test

#pragma once

#include <cstdint>
#include <string>

#include "config/config.h"

namespace tailrace::db::mysql {

// Each mode asks for all that the ones before it do.
enum class Tls : std::uint8_t { kDisabled, kPreferred, kRequired, kVerifyCa, kVerifyIdentity };

// What a mysql:// URL says.
struct Address {
  std::string user;
  std::string password;
  std::string host;
  std::uint16_t port = 3306;
  std::string socket;  // If set, it takes the place of the host and the port.
  std::string database;
  Tls tls = Tls::kPreferred;
  std::string ca_file;
  std::string certificate_file;
  std::string key_file;

  // No error quotes a part of the URL that could be the password.
  static Address of(const config::Endpoint& endpoint);

  // Throws if the connection is not encrypted although the url demands that.
  void check_encrypted(bool is_encrypted) const;
};

constexpr int kConnectSeconds = 10;

}  // namespace tailrace::db::mysql

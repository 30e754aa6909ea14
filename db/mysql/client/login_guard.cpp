#include "db/mysql/client/login_guard.h"

#include <mysql.h>
// It needs the types of the header above.
#include <ma_pvio.h>

#include <cerrno>
#include <mutex>
#include <span>
#include <utility>

// The client library exports this for its tracing plugins, but has it in no header.
extern "C" int ma_pvio_register_callback(my_bool add,
                                         void (*on_traffic)(int mode, MYSQL* client,
                                                            const unsigned char* bytes, std::size_t size));

namespace tailrace::db::mysql {
namespace {

struct LoginAttempt {
  bool demands_tls = false;
  bool was_blocked = false;
  MYSQL* client = nullptr;
};

LoginAttempt& attempt_of_thread() {
  static thread_local LoginAttempt attempt;
  return attempt;
}

// The first packet of a client that wants TLS is a login that ends before the user's name.
bool is_request_for_tls(std::span<const unsigned char> packet) {
  constexpr std::size_t kSize = 36;
  constexpr unsigned kFlags = CLIENT_SSL | CLIENT_PROTOCOL_41;
  return packet.size() == kSize && packet[3] == 1 && ((unsigned{packet[5]} << 8U) & kFlags) == kFlags;
}

// TCP and Unix sockets share one table of methods, so the first that is seen serves all connections.
PVIO_METHODS* guarded_methods(const PVIO_METHODS& of_socket) {
  static const PVIO_METHODS plain = of_socket;
  static PVIO_METHODS guarded = [] {
    PVIO_METHODS methods = plain;
    methods.write = [](MARIADB_PVIO* channel, const unsigned char* bytes, std::size_t size) -> ssize_t {
      if (channel->ctls != nullptr || is_request_for_tls({bytes, size}))
        return plain.write(channel, bytes, size);
      attempt_of_thread().was_blocked = true;
      errno = EPERM;
      return -1;
    };
    return methods;
  }();
  return &guarded;
}

// The server speaks first, so this is called before the library writes anything.
void on_traffic(int /*mode*/, MYSQL* client, const unsigned char* /*bytes*/, std::size_t /*size*/) {
  LoginAttempt& attempt = attempt_of_thread();
  attempt.client = client;
  MARIADB_PVIO* const channel = client->net.pvio;
  if (attempt.demands_tls && channel != nullptr) channel->methods = guarded_methods(*channel->methods);
}

}  // namespace

MYSQL* guard_login(const Address& address, const std::function<void()>& connect) {
  static std::once_flag registered;
  std::call_once(registered, [] { ma_pvio_register_callback(1, on_traffic); });
  LoginAttempt& attempt = attempt_of_thread();
  attempt = {.demands_tls = address.tls >= Tls::kRequired};
  try {
    connect();
  } catch (const std::exception&) {
    const bool was_blocked = attempt.was_blocked;
    attempt = {};
    if (was_blocked) address.check_encrypted(false);
    throw;
  }
  MYSQL* const client = std::exchange(attempt, {}).client;
  if (client == nullptr) {
    throw Error(Fault::kOperatorAction, "Connector/C++ does not run on MariaDB's client library",
                "build with Debian's libmysqlcppconn-dev");
  }
  address.check_encrypted(mysql_get_ssl_cipher(client) != nullptr);
  return client;
}

}  // namespace tailrace::db::mysql

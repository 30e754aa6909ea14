#include "db/mysql/client/dump.h"

#include <mysql.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>

#include "base/bytes.h"
#include "db/mysql/client/errors.h"
#include "db/mysql/client/login_guard.h"
#include "db/silence.h"

namespace tailrace::db::mysql {
namespace {

constexpr std::size_t kReadAheadBytes = std::size_t{4} << 20U;

void set_options(MYSQL* client, const Address& address) {
  const auto set_number = [&](mysql_option option, unsigned number) {
    mysql_options(client, option, &number);
  };
  const auto set_flag = [&](mysql_option option, my_bool flag) { mysql_options(client, option, &flag); };
  const auto set_text = [&](mysql_option option, const std::string& text) {
    if (!text.empty()) mysql_options(client, option, text.c_str());
  };
  set_number(MYSQL_OPT_CONNECT_TIMEOUT, kConnectSeconds);
  set_number(MYSQL_OPT_READ_TIMEOUT, Dump::kLongestSilence.count());
  set_number(MYSQL_OPT_LOCAL_INFILE, 0);
  set_number(MYSQL_OPT_PROTOCOL, address.socket.empty() ? MYSQL_PROTOCOL_TCP : MYSQL_PROTOCOL_SOCKET);
  set_text(MYSQL_SET_CHARSET_NAME, "utf8mb4");
  if (address.tls == Tls::kDisabled) return;
  set_flag(MYSQL_OPT_SSL_ENFORCE, 1);
  set_flag(MYSQL_OPT_SSL_VERIFY_SERVER_CERT, address.tls == Tls::kVerifyIdentity ? 1 : 0);
  set_text(MYSQL_OPT_SSL_CA, address.ca_file);
  set_text(MYSQL_OPT_SSL_CERT, address.certificate_file);
  set_text(MYSQL_OPT_SSL_KEY, address.key_file);
}

}  // namespace

struct Dump::State {
  [[nodiscard]] Error last_error(bool while_connecting = false) const {
    return server_error(mysql_errno(client.get()), mysql_error(client.get()), while_connecting);
  }

  void start(const Address& address, const DumpRequest& request) {
    MYSQL* const handle = client.get();
    set_options(handle, address);
    guard_login(address, [&] {
      if (mysql_real_connect(handle, address.socket.empty() ? address.host.c_str() : nullptr,
                             address.user.c_str(), address.password.c_str(), nullptr, address.port,
                             address.socket.empty() ? nullptr : address.socket.c_str(), 0) == nullptr) {
        throw last_error(true);
      }
    });
    for (const std::string& sql : request.statements) {
      if (mysql_real_query(handle, sql.data(), sql.size()) != 0) throw last_error();
    }
    // The library's own replication calls fail on rotations and on compressed transactions.
    if (handle->methods->db_command(handle, static_cast<enum_server_command>(request.command),
                                    request.payload.data(), request.payload.size(), 1, nullptr) != 0) {
      throw last_error();
    }
    socket = Descriptor(dup(mysql_get_socket(handle)));  // The library closes its own on an error.
  }

  void read_ahead() {
    while (true) {
      const auto size = mysql_net_read_packet(client.get());
      const bool is_event = size != packet_error && size > 1 && client->net.read_pos[0] == 0;
      std::unique_lock lock(mutex);
      has_room.wait(lock, [&] { return is_closed || events.size() < kReadAheadBytes; });
      if (is_closed) return;
      if (events.empty()) eventfd_write(signal.get(), 1);
      if (!is_event) {
        failure =
            size == packet_error ? last_error() : Error(Fault::kTransient, "the server ended the binary log");
        return;
      }
      put_string(events, {reinterpret_cast<const char*>(client->net.read_pos) + 1, size - 1});
    }
  }

  std::unique_ptr<MYSQL, void (*)(MYSQL*)> client{mysql_init(nullptr), mysql_close};
  Descriptor socket;
  Descriptor signal{eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)};
  std::thread reader;

  std::mutex mutex;
  std::condition_variable has_room;
  std::string events;
  std::optional<Error> failure;  // It comes after `events`.
  bool is_closed = false;
};

Dump::Dump(const Address& address, DumpRequest request, const std::stop_token& stop)
    : state_(std::make_shared<State>()) {
  run_detachably([state = state_, address, request = std::move(request)] { state->start(address, request); },
                 stop, login_deadline());
  state_->reader = std::thread(&State::read_ahead, state_.get());
}

Dump::~Dump() {
  {
    const std::scoped_lock lock(state_->mutex);
    state_->is_closed = true;
  }
  state_->has_room.notify_one();
  shutdown(state_->socket.get(), SHUT_RDWR);
  state_->reader.join();
}

std::string_view Dump::receive() {
  if (rest_.empty()) {
    if (taken_.capacity() > 4 * kReadAheadBytes) std::string().swap(taken_);
    taken_.clear();
    const std::scoped_lock lock(state_->mutex);
    if (const std::optional<Error>& failure = state_->failure; failure && state_->events.empty())
      throw Error(*failure);
    eventfd_t ignored = 0;
    eventfd_read(state_->signal.get(), &ignored);
    taken_.swap(state_->events);
    state_->has_room.notify_one();
    rest_ = taken_;
    if (rest_.empty()) return {};
  }
  ByteReader in(rest_);
  const std::string_view event = in.string();
  rest_ = in.rest();
  return event;
}

int Dump::descriptor() const { return state_->signal.get(); }

}  // namespace tailrace::db::mysql

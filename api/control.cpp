#include "api/control.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <future>
#include <list>

#include "base/bytes.h"
#include "base/error.h"

namespace tailrace::api {
namespace {

constexpr std::string_view kSocketName = "control.sock";
constexpr std::size_t kMostClients = 16;
constexpr std::size_t kMostRequestBytes = std::size_t{1} << 20U;

// A frame is one of these, a length of four bytes, and that many bytes.
enum class FrameType : char { kRequest = 'q', kOutput = 'o', kResult = 'r', kError = 'e' };

struct Frame {
  FrameType type;
  std::string body;
};

Error out_of_protocol() {
  return {Fault::kOperatorAction, "the control connection carried something that this version does not know",
          "restart the daemon, so that it is of the same version as the command"};
}

class Wire {
 public:
  Wire(const Descriptor& socket, std::stop_token stop) : socket_(socket.get()), stop_(std::move(stop)) {}

  void send(FrameType type, std::string_view body) const {
    std::string head(1, static_cast<char>(type));
    put_fixed(head, static_cast<std::uint32_t>(body.size()));
    for (std::string_view rest : {std::string_view(head), body}) {
      while (!rest.empty()) {
        wait_for_io(socket_, POLLOUT, Clock::now() + kForever, stop_);
        const ssize_t sent = ::send(socket_, rest.data(), rest.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
        if (sent < 0 && errno != EAGAIN) throw HungUp();
        rest.remove_prefix(static_cast<std::size_t>(std::max<ssize_t>(sent, 0)));
      }
    }
  }

  [[nodiscard]] Frame receive(std::size_t max_bytes, Clock::time_point deadline) const {
    const std::string head = read(5, deadline);
    const std::size_t size = ByteReader(std::string_view(head).substr(1)).fixed<std::uint32_t>();
    if (size > max_bytes) throw Error(Fault::kConfig, "the request is too large");
    return {static_cast<FrameType>(head[0]), read(size, deadline)};
  }

 private:
  // Memory is taken as the bytes arrive, not as they are announced.
  [[nodiscard]] std::string read(std::size_t size, Clock::time_point deadline) const {
    constexpr std::size_t kReadAhead = std::size_t{64} << 10U;
    std::string bytes;
    for (std::size_t done = 0; done < size;) {
      bytes.resize(std::min(size, done + kReadAhead));
      const ssize_t got = wait_for_io(socket_, POLLIN, deadline, stop_)
                              ? recv(socket_, &bytes[done], bytes.size() - done, 0)
                              : 0;
      if (got <= 0) throw HungUp();
      done += static_cast<std::size_t>(got);
    }
    return bytes;
  }

  int socket_;
  std::stop_token stop_;
};

// Calls bind or connect. A socket's path may have only 107 bytes, so it goes through the open folder.
Descriptor open_socket(const std::filesystem::path& state_dir,
                       int (*attach)(int, const sockaddr*, socklen_t)) {
  const Descriptor folder(open(state_dir.c_str(), O_PATH | O_CLOEXEC));
  Descriptor result(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_un address{.sun_family = AF_UNIX};
  fmt::format("/proc/self/fd/{}/{}", folder.get(), kSocketName)
      .copy(std::data(address.sun_path), sizeof(address.sun_path) - 1);
  return attach(result.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)) == 0
             ? std::move(result)
             : Descriptor();
}

std::string encode_error(const Error& error) {
  std::string body;
  put_byte(body, static_cast<unsigned>(error.fault()));
  put_string(body, error.what());
  put_string(body, error.hint());
  return body;
}

void answer_client(const Descriptor& client, const ControlServer::Handler& handler,
                   const std::stop_token& stop) {
  std::stop_source hang_up;
  const std::stop_callback pass_on_stop(stop, [&] { hang_up.request_stop(); });
  const Wire wire(client, hang_up.get_token());
  try {
    const Frame request = wire.receive(kMostRequestBytes, Clock::now() + std::chrono::seconds(10));
    if (request.type != FrameType::kRequest) throw out_of_protocol();
    wire.send(
        FrameType::kResult,
        handler(request.body, [&](std::string_view text) { wire.send(FrameType::kOutput, text); }, hang_up));
  } catch (const Error& error) {
    wire.send(FrameType::kError, encode_error(error));
  } catch (const Interrupted&) {
    throw;
  } catch (const std::exception& error) {
    wire.send(FrameType::kError, encode_error({Fault::kOperatorAction,
                                               fmt::format("the request has failed: {}", error.what())}));
  }
}

}  // namespace

ControlServer::ControlServer(const std::filesystem::path& state_dir, Handler handler)
    : path_(state_dir / kSocketName), handler_(std::move(handler)) {
  unlink(path_.c_str());
  listener_ = open_socket(state_dir, bind);
  if (!listener_.is_open() || chmod(path_.c_str(), S_IRUSR | S_IWUSR) != 0 ||
      listen(listener_.get(), SOMAXCONN) != 0) {
    throw os_error("listen on " + path_.string());
  }
  acceptor_ = std::jthread([this](const std::stop_token& stop) { accept_clients(stop); });
}

ControlServer::~ControlServer() {
  unlink(path_.c_str());
  acceptor_.request_stop();
  shutdown(listener_.get(), SHUT_RDWR);  // Ends the wait for a client at once.
}

void ControlServer::accept_clients(const std::stop_token& stop) {
  std::list<std::future<void>> clients;
  while (!stop.stop_requested()) {
    clients.remove_if([](const std::future<void>& client) {
      return client.wait_for(Duration(0)) == std::future_status::ready;
    });
    Descriptor client(clients.size() < kMostClients ? accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)
                                                    : -1);
    if (client.is_open()) {
      // What it throws ends in the unread future.
      clients.push_back(
          std::async(std::launch::async, serve_client, std::move(client), std::cref(handler_), stop));
    } else if (!stop.stop_requested()) {
      std::this_thread::sleep_for(Duration(50));
    }
  }
}

void serve_client(const Descriptor& client, const ControlServer::Handler& handler,
                  const std::stop_token& stop) {
  // The descriptor may outlive this call by far, and a client without an answer waits until it is closed.
  try {
    answer_client(client, handler, stop);
  } catch (const std::exception&) {
    shutdown(client.get(), SHUT_RDWR);
    throw;
  }
}

std::optional<std::string> ask_daemon(const std::filesystem::path& state_dir, std::string_view request,
                                      const Output& output, const std::stop_token& stop) {
  const Descriptor socket = open_socket(state_dir, connect);
  if (!socket.is_open()) return std::nullopt;
  return ask_over(socket, request, output, stop);
}

std::string ask_over(const Descriptor& socket, std::string_view request, const Output& output,
                     const std::stop_token& stop) {
  const Wire wire(socket, stop);
  wire.send(FrameType::kRequest, request);
  while (true) {
    Frame frame = wire.receive(SIZE_MAX, Clock::now() + kForever);
    if (frame.type == FrameType::kResult) return std::move(frame.body);
    if (frame.type == FrameType::kError) {
      ByteReader in(frame.body);
      const auto fault = static_cast<Fault>(in.byte());
      if (fault > Fault::kConfig) throw out_of_protocol();
      throw Error{fault, std::string(in.string()), std::string(in.string())};
    }
    if (frame.type != FrameType::kOutput) throw out_of_protocol();
    output(frame.body);
  }
}

}  // namespace tailrace::api

#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <thread>

#include "base/error.h"
#include "base/system.h"

// The socket in the state folder through which commands reach a running daemon. A request gets any
// amount of output, and then a result or an error.
namespace tailrace::api {

using Output = std::function<void(std::string_view)>;

class ControlServer {
 public:
  // Called on a thread per request. It may throw Error. `Output` throws if the client is gone, or once
  // `hang_up` has been asked to stop.
  using Handler =
      std::function<std::string(std::string_view request, const Output&, std::stop_source hang_up)>;

  // The caller holds the folder's lock.
  ControlServer(const std::filesystem::path& state_dir, Handler handler);
  ControlServer(const ControlServer&) = delete;
  ControlServer& operator=(const ControlServer&) = delete;
  ~ControlServer();

 private:
  void accept_clients(const std::stop_token& stop);

  std::filesystem::path path_;
  Handler handler_;
  Descriptor listener_;
  std::jthread acceptor_;
};

// The other end went away.
struct HungUp : Error {
  HungUp()
      : Error(Fault::kTransient, "the daemon was reloaded or stopped before the command had ended",
              "run the command again") {}
};

// Returns the result, or nothing if no daemon listens. Throws the handler's error, or HungUp.
std::optional<std::string> ask_daemon(const std::filesystem::path& state_dir, std::string_view request,
                                      const Output& output, const std::stop_token& stop = {});

// The two ends of one connection. The first throws only if the client is gone or the request was interrupted,
// and hangs up then.
void serve_client(const Descriptor& client, const ControlServer::Handler& handler,
                  const std::stop_token& stop);
std::string ask_over(const Descriptor& socket, std::string_view request, const Output& output,
                     const std::stop_token& stop = {});

}  // namespace tailrace::api

#pragma once

#include <functional>
#include <memory>
#include <thread>

#include "daemon/status.h"

namespace httplib {
class Server;
}

namespace tailrace::daemon {

// Serves /metrics and /health in the background.
class HttpServer {
 public:
  struct Look {
    Status status;
    Duration max_lag;
  };

  // Throws if it cannot listen.
  HttpServer(const config::Http& where, const std::function<Look()>& look);
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;
  ~HttpServer();

 private:
  std::unique_ptr<httplib::Server> server_;
  std::jthread thread_;
};

}  // namespace tailrace::daemon

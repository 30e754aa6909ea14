#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "daemon/listen_address.h"

struct MHD_Daemon;

namespace tailrace::api {

struct HttpRequest {
  std::string method;
  std::string path;
  std::map<std::string, std::string> query;
  std::map<std::string, std::string> headers;  // By their names in lower case.
  std::string body;

  [[nodiscard]] std::string header(const std::string& name) const {
    return headers.contains(name) ? headers.at(name) : "";
  }
  [[nodiscard]] bool only_reads() const { return method == "GET" || method == "HEAD"; }
};

struct HttpResponse {
  unsigned status = 200;
  std::string body;
  std::string type = "text/plain; charset=utf-8";
  std::vector<std::pair<std::string, std::string>> headers;
};

// Each connection has a thread of its own, which holds nothing else while it waits for its client.
class HttpServer {
 public:
  static constexpr unsigned kMostConnections = 128;
  static constexpr std::size_t kMostHeaderBytes = std::size_t{32} << 10U;
  static constexpr std::size_t kMostBodyBytes = std::size_t{64} << 10U;
  static constexpr unsigned kIdleSeconds = 10;

  using Handler = std::function<HttpResponse(const HttpRequest&)>;

  // Throws if it cannot listen. Its end waits for the handlers.
  HttpServer(daemon::ListenAddress place, Handler handler);
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;
  ~HttpServer();

  [[nodiscard]] const daemon::ListenAddress& place() const { return place_; }

 private:
  daemon::ListenAddress place_;
  Handler handler_;
  MHD_Daemon* server_;
};

}  // namespace tailrace::api

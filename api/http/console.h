#pragma once

#include <thread>

#include "api/control.h"
#include "api/http/routes.h"
#include "api/http/tokens.h"
#include "daemon/jobs/scheduler.h"

namespace tailrace::api {

// Serves the page and its API, and decides who may do what.
class Console {
 public:
  // `handler` is that of the control socket.
  Console(const daemon::ListenAddress& place, const std::filesystem::path& state_dir,
          ControlServer::Handler handler, const daemon::WithService& with_service);
  Console(const Console&) = delete;
  Console& operator=(const Console&) = delete;
  ~Console() { closing_.request_stop(); }

  [[nodiscard]] const daemon::ListenAddress& place() const { return server_.place(); }

 private:
  HttpResponse serve(const HttpRequest& request);
  HttpResponse serve_api(const HttpRequest& request);
  HttpResponse run(const Request& request, bool is_action);

  Tokens tokens_;
  ControlServer::Handler handler_;
  std::stop_source closing_;
  HttpServer server_;
  std::jthread sampler_;
};

}  // namespace tailrace::api

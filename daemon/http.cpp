#include "daemon/http.h"

#include <fmt/core.h>
#include <httplib.h>

#include "model/log.h"
#include "model/text.h"

namespace tailrace::daemon {
namespace {

constexpr const char* kPlainText = "text/plain; charset=utf-8";
constexpr int kUnavailable = 503;
constexpr std::size_t kHttpThreads = 4;
constexpr std::chrono::seconds kHttpPatience(2);

// The library would also let a second process take the same port.
void reuse_address(int socket) {
  const int yes = 1;
  setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes));
}

}  // namespace

HttpServer::HttpServer(const config::Http& where, const std::function<Look()>& look)
    : server_(std::make_unique<httplib::Server>()) {
  server_->new_task_queue = [] { return new httplib::ThreadPool(kHttpThreads); };
  server_->set_socket_options(reuse_address)
      .set_read_timeout(kHttpPatience)
      .set_write_timeout(kHttpPatience)
      .set_keep_alive_timeout(kHttpPatience.count())
      .set_keep_alive_max_count(1);
  // This comes before any body is read.
  server_->set_pre_routing_handler([look](const httplib::Request& request, httplib::Response& response) {
    response.status = 200;
    if (request.method != "GET" && request.method != "HEAD") {
      response.status = 405;
    } else if (request.path == "/metrics") {
      response.set_content(format_metrics(look().status), "text/plain; version=0.0.4; charset=utf-8");
    } else if (request.path == "/health") {
      const Look now = look();
      const std::vector<std::string> complaints = now.status.complaints(now.max_lag);
      if (!complaints.empty()) response.status = kUnavailable;
      response.set_content((complaints.empty() ? "healthy" : join(complaints, "\n")) + "\n", kPlainText);
    } else {
      response.status = 404;
      response.set_content("there are /metrics and /health\n", kPlainText);
    }
    return httplib::Server::HandlerResponse::Handled;
  });
  if (!server_->bind_to_port(where.address, where.port)) {
    throw Error(Fault::kNeedsPerson, fmt::format("cannot listen on {} port {}", where.address, where.port),
                "under [http], give a port that is free, and an address of this machine");
  }
  thread_ = std::jthread([this] { server_->listen_after_bind(); });
  while (!server_->is_running()) std::this_thread::yield();  // Before that, stop() would do nothing.
  log::info(fmt::format("serving /metrics and /health on {} port {}", where.address, where.port));
}

HttpServer::~HttpServer() { server_->stop(); }

}  // namespace tailrace::daemon

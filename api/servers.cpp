#include "api/servers.h"

#include <fmt/core.h>

#include "api/dispatch.h"
#include "api/http/console.h"
#include "api/http/probes.h"
#include "base/log.h"

namespace tailrace::api {
namespace {

// An old server ends before the new one starts, as their addresses may overlap.
class Servers final : public daemon::Frontend {
 public:
  explicit Servers(daemon::Daemon& owner) : daemon_(owner) {}

  void serve_probes(const std::optional<daemon::ListenAddress>& address) override {
    if (probes_ && probes_->place() == address) return;
    probes_.reset();
    if (!address) return;
    probes_.emplace(*address, [this](const HttpRequest& request) {
      HttpResponse response;
      daemon_.use_service([&](Service& service) { response = answer_probe(service, request); });
      return response;
    });
    log::info(fmt::format("serving /metrics and /health on {} port {}", address->address, address->port));
  }

  void serve_console(const std::optional<daemon::ListenAddress>& address) override {
    if (console_ && console_->place() == address) return;
    console_.reset();
    if (!address) return;
    console_.emplace(*address, daemon_.state_dir(), std::bind_front(&Servers::handle, this),
                     std::bind_front(&daemon::Daemon::use_unless_switching, &daemon_));
  }

  void serve_socket() override {
    control_.emplace(daemon_.state_dir(), std::bind_front(&Servers::handle, this));
  }

 private:
  std::string handle(std::string_view bytes, const Output& output, std::stop_source hang_up) {
    const Request request = Request::decode(bytes);
    if (std::holds_alternative<ReloadRequest>(request.command)) {
      daemon_.reload();
      return encode_record(Reply{.messages = "the configuration was reloaded\n"});
    }
    std::string reply;
    daemon_.use_service([&](Service& service) {
      const std::stop_callback on_reload(service.stop(), [&] { hang_up.request_stop(); });
      reply = answer(service, request, output, &daemon_.scheduler());
    });
    return reply;
  }

  daemon::Daemon& daemon_;
  std::optional<HttpServer> probes_;
  std::optional<Console> console_;
  std::optional<ControlServer> control_;  // It ends first, as its reload changes the other two.
};

}  // namespace

std::unique_ptr<daemon::Frontend> make_servers(daemon::Daemon& owner) {
  return std::make_unique<Servers>(owner);
}

}  // namespace tailrace::api

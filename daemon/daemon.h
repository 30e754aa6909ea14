#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <shared_mutex>

#include "daemon/jobs/alerter.h"
#include "daemon/listen_address.h"
#include "daemon/notifier.h"

namespace tailrace::daemon {

// The servers through which others reach a daemon. The daemon only decides when and where they listen.
class Frontend {
 public:
  Frontend() = default;
  Frontend(const Frontend&) = delete;
  Frontend& operator=(const Frontend&) = delete;
  virtual ~Frontend() = default;

  // Each starts, moves or ends its server, and throws if it cannot listen.
  virtual void serve_probes(const std::optional<ListenAddress>& address) = 0;
  virtual void serve_console(const std::optional<ListenAddress>& address) = 0;
  virtual void serve_socket() = 0;
};

// A process that follows its sources, under one configuration after another.
class Daemon {
 public:
  using MakeFrontend = std::function<std::unique_ptr<Frontend>(Daemon&)>;

  Daemon(config::Config config, std::stop_token stop, const MakeFrontend& make_frontend);

  // Reads the file again, and goes on under it. Throws, and goes on as before, if it is unfit. The error has
  // been logged. Any thread may call.
  void reload();

  // Calls `use` with the present configuration's service, after a reload if one is under way. The next reload
  // requests that service's stop, and waits for `use` to return.
  void use_service(const std::function<void(Service&)>& use);
  // The same, but does nothing during a reload or a stop.
  void use_unless_switching(const std::function<void(Service&)>& use);
  [[nodiscard]] Scheduler& scheduler() { return *scheduler_; }
  [[nodiscard]] const std::filesystem::path& state_dir() const { return state_dir_; }

 private:
  // What lasts as long as one configuration.
  struct Generation {
    Generation(config::Config given, const std::stop_token& outer);
    Generation(const Generation&) = delete;
    Generation& operator=(const Generation&) = delete;
    ~Generation() { stop.request_stop(); }

    config::Config config;
    std::stop_source stop;
    std::stop_callback<std::function<void()>> pass_on_stop;
    Service service;
  };

  void switch_to(const config::Config& next);
  void vet(const config::Config& next);
  std::optional<Status> look_unless_switching();

  std::stop_token stop_;
  std::filesystem::path state_dir_;
  Descriptor lock_;
  std::mutex reloading_;
  std::shared_mutex in_use_;
  std::unique_ptr<Generation> now_;
  std::optional<ListenAddress> console_address_;
  std::optional<Notifier> notifier_;
  std::unique_ptr<Scheduler> scheduler_;
  std::optional<Alerter> alerter_;
  std::unique_ptr<Frontend> frontend_;  // Last, so that its requests end before what they use.
};

}  // namespace tailrace::daemon

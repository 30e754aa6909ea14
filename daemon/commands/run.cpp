// `tailrace run`.

#include "base/log.h"
#include "daemon/commands.h"
#include "daemon/daemon.h"
#include "daemon/signals.h"

namespace tailrace::daemon {
namespace {

void follow(config::Config config, Signals& signals) {
  Daemon daemon(std::move(config), signals.token());
  while (signals.await_reload()) static_cast<void>(failure_of([&] { daemon.reload(); }));
  notify("STOPPING=1");
}

int run_once(const config::Config& config, const std::stop_token& stop, bool json) {
  const Descriptor lock = lock_state_folder(config.state_dir);
  Service service(config, stream::Access::kWrite, stop);
  const ControlServer control(config.state_dir, answering(service));
  try {
    const std::vector<TableCounts> before = service.counts();
    const std::optional<Error> error = service.run_once();
    log::show_progress({});
    print_result(format_counts(service.counts(before), json));
    return error ? exit_status(error->fault()) : 0;
  } catch (const Interrupted&) {
    log::show_progress({});
    throw Error(Fault::kOperatorAction, "stopped before the end",
                "run it again; it goes on from its last checkpoint");
  }
}

}  // namespace

int run_command(const std::string& file, Mode mode, bool json) {
  Signals signals(mode == Mode::kFollow);
  config::Config config = load_config(file, config::Secrets::kRead);
  log::set_style(config.log_style);
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  if (mode == Mode::kOnce) return run_once(config, signals.token(), json);
  follow(std::move(config), signals);
  log::show_progress({});
  log::info("stopped");
  return 0;
}

}  // namespace tailrace::daemon

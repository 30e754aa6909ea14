// `tailrace run`.

#include "api/counts.h"
#include "api/dispatch.h"
#include "api/servers.h"
#include "base/log.h"
#include "cli/commands.h"
#include "daemon/daemon.h"
#include "daemon/signals.h"

namespace tailrace::cli {
namespace {

void follow(config::Config config, daemon::Signals& signals) {
  daemon::Daemon running(std::move(config), signals.token(), api::make_servers);
  while (signals.await_reload()) static_cast<void>(daemon::failure_of([&] { running.reload(); }));
  daemon::notify("STOPPING=1");
}

int run_once(const config::Config& config, const std::stop_token& stop, bool json) {
  const Descriptor lock = daemon::lock_state_folder(config.state_dir);
  daemon::Service service(config, stream::Access::kWrite, stop);
  const api::ControlServer control(config.state_dir, api::answering(service));
  try {
    const std::vector<daemon::TableCounts> before = service.counts();
    const std::vector<api::SinkReplacements> replaced = api::count_replaced(service);
    const std::optional<Error> error = service.run_once();
    log::show_progress({});
    print_result(api::format_counts(service.counts(before), json, api::count_replaced(service, replaced)));
    return error ? daemon::exit_status(error->fault()) : 0;
  } catch (const Interrupted&) {
    log::show_progress({});
    throw Error(Fault::kOperatorAction, "stopped before the end",
                "run it again; it goes on from its last checkpoint");
  }
}

}  // namespace

int run_command(const CommonOptions& common, daemon::Mode mode) {
  daemon::Signals signals(mode == daemon::Mode::kFollow);
  config::Config config = daemon::load_config(common.file, config::Secrets::kRead);
  log::set_style(config.log_style);
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  if (mode == daemon::Mode::kOnce) return run_once(config, signals.token(), common.json);
  follow(std::move(config), signals);
  log::show_progress({});
  log::info("stopped");
  return 0;
}

}  // namespace tailrace::cli

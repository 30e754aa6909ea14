// `tailrace run`.

#include <pthread.h>

#include <csignal>
#include <thread>

#include "daemon/commands.h"
#include "daemon/control.h"
#include "daemon/service.h"
#include "model/log.h"

namespace tailrace::daemon {
namespace {

// Turns SIGTERM and SIGINT into a stop request. It must be made before any other thread, so that all of
// them inherit the blocked signals.
class StopSignals {
 public:
  StopSignals() {
    sigemptyset(&signals_);
    sigaddset(&signals_, SIGTERM);
    sigaddset(&signals_, SIGINT);
    pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
    waiter_ = std::jthread([this] {
      int number = 0;
      sigwait(&signals_, &number);
      stop_.request_stop();
    });
  }
  StopSignals(const StopSignals&) = delete;
  StopSignals& operator=(const StopSignals&) = delete;
  ~StopSignals() { pthread_kill(waiter_.native_handle(), SIGINT); }

  [[nodiscard]] std::stop_token token() const { return stop_.get_token(); }

 private:
  sigset_t signals_{};
  std::stop_source stop_;
  std::jthread waiter_;
};

}  // namespace

int run_command(const std::string& file, Mode mode, bool json) {
  const config::Config config = load_config(file, config::Secrets::kRead);
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  const StopSignals signals;
  Service service(config, stream::Access::kWrite, signals.token());
  const ControlServer control(config.state_dir, std::bind_front(answer, std::ref(service)));
  if (mode == Mode::kFollow) {
    service.follow();
    log::show_progress({});
    log::info("stopped");
    return 0;
  }
  try {
    const std::vector<TableCounts> before = service.counts();
    const std::optional<Error> error = service.run_once();
    log::show_progress({});
    print_result(format_counts(service.counts(before), json));
    return error ? exit_status(error->fault()) : 0;
  } catch (const Interrupted&) {
    log::show_progress({});
    throw Error(Fault::kNeedsPerson, "stopped before the end",
                "run it again; it goes on from its last checkpoint");
  }
}

}  // namespace tailrace::daemon

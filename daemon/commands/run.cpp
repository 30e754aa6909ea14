// `tailrace run`.

#include <pthread.h>

#include <condition_variable>
#include <csignal>
#include <thread>

#include "daemon/commands.h"
#include "daemon/daemon.h"
#include "model/log.h"

namespace tailrace::daemon {
namespace {

// Turns SIGTERM and SIGINT into a stop request, and SIGHUP too unless it asks for a reload. It must be made
// before any other thread, so that all of them inherit the blocked signals.
class Signals {
 public:
  explicit Signals(bool reloads) {
    sigemptyset(&signals_);
    for (const int number : {SIGTERM, SIGINT, SIGHUP}) sigaddset(&signals_, number);
    pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
    waiter_ = std::jthread([this, reloads] {
      for (int number = 0; sigwait(&signals_, &number) == 0 && number == SIGHUP && reloads;) {
        const std::scoped_lock lock(mutex_);
        wants_reload_ = true;
        changed_.notify_all();
      }
      stop_.request_stop();
    });
  }
  Signals(const Signals&) = delete;
  Signals& operator=(const Signals&) = delete;
  ~Signals() { pthread_kill(waiter_.native_handle(), SIGINT); }

  [[nodiscard]] std::stop_token token() const { return stop_.get_token(); }

  // Waits for a signal. Returns false if it is to stop.
  bool await_reload() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, stop_.get_token(), [&] { return std::exchange(wants_reload_, false); });
    return !stop_.stop_requested();
  }

 private:
  sigset_t signals_{};
  std::stop_source stop_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  bool wants_reload_ = false;
  std::jthread waiter_;
};

void follow(config::Config config, Signals& signals) {
  Daemon daemon(std::move(config), signals.token());
  while (signals.await_reload()) static_cast<void>(failure_of([&] { daemon.reload(); }));
  notify("STOPPING=1");
}

int run_once(const config::Config& config, const std::stop_token& stop, bool json) {
  const Descriptor lock = lock_state_folder(config.state_dir);
  Service service(config, stream::Access::kWrite, stop);
  const ControlServer control(config.state_dir,
                              [&](std::string_view request, const Output& output, const std::stop_source&) {
                                const Request decoded = Request::decode(request);
                                if (decoded.verb == "reload")
                                  throw Error(Fault::kNeedsPerson, "`tailrace run --once` does not reload",
                                              "the next run reads the file");
                                return answer(service, decoded, output);
                              });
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

// `tailrace run`.

#include <fmt/core.h>
#include <malloc.h>
#include <pthread.h>

#include <csignal>
#include <thread>

#include "daemon/commands.h"
#include "daemon/control.h"
#include "daemon/service.h"
#include "model/json.h"
#include "model/log.h"
#include "model/text.h"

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

std::string counts_as_json(const std::vector<TableCounts>& tables) {
  std::vector<std::string> objects;
  for (const TableCounts& table : tables) {
    std::string fields =
        fmt::format(R"("source": {}, "table": {})", json_string(table.source), json_string(table.table));
    for (const Label label : kLabels)
      fields += fmt::format(R"(, "{}": {})", label_name(label), table.counts[label]);
    objects.push_back("{" + fields + "}");
  }
  return fmt::format("{{\"tables\": [{}]}}\n", join(objects));
}

std::string counts_as_table(const std::vector<TableCounts>& tables) {
  std::vector<std::vector<std::string>> rows = {{"source", "table"}};
  for (const Label label : kLabels) rows[0].emplace_back(label_name(label));
  for (const TableCounts& table : tables) {
    rows.push_back({table.source, table.table});
    for (const Label label : kLabels) rows.back().push_back(std::to_string(table.counts[label]));
  }
  return tables.empty() ? "" : format_table(rows);
}

}  // namespace

int run_command(const std::string& file, Mode mode, bool json) {
  const config::Config config = load_config(file, config::Secrets::kRead);
  // Batches come and go by the megabyte. Left to adapt, the allocator keeps them all, once per thread.
  mallopt(M_MMAP_THRESHOLD, 2 << 20);  // NOLINT(concurrency-mt-unsafe): there is no other thread yet.
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  const StopSignals signals;
  Service service(config);
  const ControlServer control(config.state_dir, [&](std::string_view bytes, const Output& output) {
    const TailRequest request = TailRequest::decode(bytes);
    const stream::Stream* const stream = service.stream(request.source);
    if (stream != nullptr) return std::to_string(tail_events(*stream, request, output));
    throw Error(Fault::kNeedsPerson, fmt::format("the running daemon has no source \"{}\"", request.source),
                "restart it, so that it reads the configuration again");
  });

  const Outcome outcome = service.run(mode, signals.token());
  log::show_progress({});
  if (mode == Mode::kFollow) {
    log::info("stopped");
    return 0;
  }
  if (signals.token().stop_requested()) {
    throw Error(Fault::kNeedsPerson, "stopped before the end",
                "run it again; it goes on from its last checkpoint");
  }
  print_result(json ? counts_as_json(outcome.tables) : counts_as_table(outcome.tables));
  return outcome.fault ? exit_status(*outcome.fault) : 0;
}

}  // namespace tailrace::daemon

#include "daemon/daemon.h"

#include <fmt/core.h>

#include <algorithm>
#include <future>

#include "base/log.h"
#include "base/text.h"
#include "daemon/inspection.h"
#include "daemon/listen_address.h"

namespace tailrace::daemon {
namespace {

// Those that will not go away by themselves. A server that does not answer in time shows none.
std::vector<Inspection::Problem> lasting_problems(const config::Config& config, Service& service) {
  constexpr std::chrono::seconds kPatience(20);
  const OpenStream open_stream = [&](const std::string& source) -> std::shared_ptr<const stream::Stream> {
    const std::vector<SourceSupervisor*> supervisors = service.supervisors(source);
    if (supervisors.empty()) return read_stream(config, source);
    return {std::shared_ptr<void>(), &supervisors[0]->stream()};
  };
  std::stop_source stop;
  const std::stop_callback pass_on_stop(service.stop(), [&] { stop.request_stop(); });
  std::future<Inspection> found = std::async(std::launch::async, [&] {
    return inspect(config, {}, InspectFor::kReload, open_stream, stop.get_token());
  });
  if (found.wait_for(kPatience) != std::future_status::ready) stop.request_stop();
  try {
    std::vector<Inspection::Problem> problems = found.get().problems;
    std::erase_if(problems,
                  [](const Inspection::Problem& each) { return each.error.fault() == Fault::kTransient; });
    return problems;
  } catch (const Interrupted&) {
    return {};
  }
}

}  // namespace

Daemon::Generation::Generation(config::Config given, const std::stop_token& outer)
    : config(std::move(given)),
      pass_on_stop(outer, [this] { stop.request_stop(); }),
      service(config, stream::Access::kWrite, stop.get_token()) {}

Daemon::Daemon(config::Config config, std::stop_token stop, const MakeFrontend& make_frontend)
    : stop_(std::move(stop)),
      state_dir_(config.state_dir),
      lock_(lock_state_folder(state_dir_)),
      now_(std::make_unique<Generation>(std::move(config), stop_)),
      frontend_(make_frontend(*this)) {
  frontend_->serve_probes(probes_address(now_->config));
  const WithService with_service = std::bind_front(&Daemon::use_unless_switching, this);
  scheduler_ = std::make_unique<Scheduler>(now_->config, with_service);
  console_address_ = console_address(now_->config, true);
  frontend_->serve_console(console_address_);
  now_->service.follow();
  alerter_.emplace(*scheduler_, with_service);
  frontend_->serve_socket();
  notify("READY=1");
  notifier_.emplace(std::bind_front(&Daemon::look_unless_switching, this));
}

void Daemon::reload() {
  const std::scoped_lock lock(reloading_);
  notify("RELOADING=1");
  try {
    const config::Config next = load_config(now_->config.file, config::Secrets::kRead);
    vet(next);
    const config::Config old = now_->config;
    const std::optional<ListenAddress> console = console_address(next, true);
    const std::optional<Error> failure = failure_of([&] {
      frontend_->serve_probes(probes_address(next));
      switch_to(next);
      // The old server waits for its requests, which the switch has ended.
      frontend_->serve_console(console);
    });
    if (failure) {
      if (now_->config.document != old.document) switch_to(old);
      frontend_->serve_probes(probes_address(old));
      frontend_->serve_console(console_address_);
      throw Error(*failure);
    }
    console_address_ = console;
    scheduler_->reconfigure(next);
    log::set_style(next.log_style);
    log::info("the configuration was reloaded");
    notify("READY=1");
  } catch (const Error& error) {
    const Error refusal(
        error.fault(),
        fmt::format("the configuration was not reloaded, and the old one stays:\n{}", error.what()),
        error.hint());
    log::error(refusal.describe());
    notify("READY=1");
    throw Error(refusal);
  }
}

// What is wrong under the old configuration too is no reason against the new one.
void Daemon::vet(const config::Config& next) {
  if (next.state_dir != now_->config.state_dir)
    throw Error(Fault::kConfig, "state_dir has changed", "restart Tailrace for that");
  const std::vector<Inspection::Problem> problems = lasting_problems(next, now_->service);
  if (problems.empty()) return;
  const std::vector<Inspection::Problem> known = lasting_problems(now_->config, now_->service);
  std::vector<std::string> fresh;
  for (const Inspection::Problem& problem : problems) {
    if (std::ranges::count(known, problem.place, &Inspection::Problem::place) == 0)
      fresh.push_back(problem.error.within(problem.place).describe());
  }
  if (!fresh.empty()) throw Error(Fault::kConfig, join(fresh, "\n"));
}

void Daemon::switch_to(const config::Config& next) {
  now_->stop.request_stop();
  const std::unique_lock lock(in_use_);
  const config::Config old = now_->config;
  now_.reset();
  std::optional<Error> failure = failure_of([&] { now_ = std::make_unique<Generation>(next, stop_); });
  if (const std::optional<Error> fatal =
          failure ? failure_of([&] { now_ = std::make_unique<Generation>(old, stop_); }) : std::nullopt) {
    log::error(fatal->describe());
    std::quick_exit(exit_status(fatal->fault()));
  }
  now_->service.follow();
  if (failure) throw Error(*failure);
}

void Daemon::use_service(const std::function<void(Service&)>& use) {
  const std::shared_lock lock(in_use_);
  use(now_->service);
}

void Daemon::use_unless_switching(const std::function<void(Service&)>& use) {
  const std::shared_lock lock(in_use_, std::try_to_lock);
  if (lock.owns_lock() && !stop_.stop_requested()) use(now_->service);
}

std::optional<Status> Daemon::look_unless_switching() {
  std::optional<Status> status;
  use_unless_switching(
      [&](Service& service) { static_cast<void>(failure_of([&] { status = gather_status(service, {}); })); });
  return status;
}

}  // namespace tailrace::daemon

#include "db/silence.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <thread>

namespace tailrace::db {
namespace {

constexpr std::chrono::seconds kLongestSilence(30);
constexpr std::chrono::seconds kLongestProbe(10);
constexpr std::chrono::seconds kLongestLogin(20);
// A session that has only just become idle may have its answer on the way.
constexpr std::chrono::seconds kGrace(3);
constexpr const char* kHint = "check the server, and the network on the way to it";

std::string_view describe(Finding finding) {
  if (finding == Finding::kNoAnswer) return "does not answer a second connection either";
  return finding == Finding::kGone ? "no longer has our session" : "is itself waiting for us";
}

}  // namespace

SilenceWatch::SilenceWatch(int socket, Probe probe, std::stop_token stop)
    : socket_(fcntl(socket, F_DUPFD_CLOEXEC, 0)), probe_(std::move(probe)), stop_(std::move(stop)) {}

void SilenceWatch::begin() {
  if (failure_) throw Error(*failure_);
  probe_at_ = Clock::now() + kLongestSilence;
  was_idle_ = false;
}

void SilenceWatch::check() {
  if (has_new_traffic()) begin();
  if (Clock::now() < probe_at_) return;
  const Finding finding = probe();
  if (finding == Finding::kAlive || has_new_traffic()) {
    begin();
  } else if (finding == Finding::kIdle && !was_idle_) {
    was_idle_ = true;
    probe_at_ = Clock::now() + kGrace;
  } else {
    shutdown(socket_.get(), SHUT_RDWR);
    failure_.emplace(Fault::kTransient,
                     fmt::format("the server has been silent for {} seconds, and {}", kLongestSilence.count(),
                                 describe(finding)),
                     kHint);
    throw Error(*failure_);
  }
}

Finding SilenceWatch::probe() {
  std::stop_source limit;
  const std::stop_callback pass_on_stop(stop_, [&] { limit.request_stop(); });
  const std::jthread timer([&](const std::stop_token& done) {
    try {
      pause_for(kLongestProbe, done);
      limit.request_stop();
    } catch (const Interrupted&) {  // NOLINT(bugprone-empty-catch): the probe has ended in time.
    }
  });
  try {
    return probe_(was_idle_, limit.get_token());
  } catch (const Interrupted&) {
    check_stop(stop_);
    return Finding::kNoAnswer;
  }
}

// On a slow link, one call can be long under way while neither the library nor the server shows it.
bool SilenceWatch::has_new_traffic() {
  tcp_info info{};
  socklen_t size = sizeof(info);
  if (getsockopt(socket_.get(), IPPROTO_TCP, TCP_INFO, &info, &size) != 0) return false;
  const std::uint64_t traffic = info.tcpi_bytes_acked + info.tcpi_bytes_received;
  const bool has_changed = traffic != traffic_;
  traffic_ = traffic;
  return has_changed;
}

std::function<void()> login_deadline() {
  return [deadline = Clock::now() + kLongestLogin] {
    if (Clock::now() < deadline) return;
    throw Error(Fault::kTransient,
                fmt::format("the server has not completed the login in {} seconds", kLongestLogin.count()),
                kHint);
  };
}

}  // namespace tailrace::db

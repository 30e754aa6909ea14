#include "capture/scan/workers.h"

#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>

#include "base/thread_name.h"

namespace tailrace::capture {
namespace {

constexpr std::int64_t kUsualWorkers = 4;
constexpr std::int64_t kMostWorkers = 8;
// Of max_connections, the first ones have other uses.
constexpr double kOtherConnections = 4;
// These stay free for the application, and for our other uses.
constexpr std::int64_t kConnectionsLeftFree = 5;

constexpr std::chrono::seconds kIdleWorkerLasts(5);
constexpr std::chrono::seconds kRestAfterRefusal(10);
// A pool that is full may let a client wait instead of refusing it.
constexpr std::chrono::seconds kConnectPatience(3);

std::int64_t allowed_workers(const config::Options& source) {
  const double left = source.number("max_connections", 1e9) - kOtherConnections;
  return std::clamp(static_cast<std::int64_t>(std::min(left, 1e9)), std::int64_t{0}, kMostWorkers);
}

}  // namespace

ScanWorkers::ScanWorkers(const SourceContext& context)
    : context_(context), usual_(kUsualWorkers), most_(allowed_workers(context.source.options)) {}

// Each may take a moment to cancel its query, so all are asked before the first is awaited.
ScanWorkers::~ScanWorkers() {
  for (Worker& worker : workers_) worker.thread.request_stop();
  workers_.clear();
}

void ScanWorkers::submit(std::shared_ptr<Read> read) {
  const std::scoped_lock lock(mutex_);
  queue_.push_back(std::move(read));
  submitted_.notify_one();
}

void ScanWorkers::tend() {
  remove_ended();
  std::int64_t missing = missing_workers();
  if (missing <= 0 || Clock::now() < grow_at_) return;
  // A far source answers so late that the queue may be empty by then. The next reads will wait just the same.
  const std::int64_t usual_before = usual_;
  const std::int64_t spare = spare_connections();
  if (usual_ != usual_before) missing = missing_workers();
  if (spare < missing) grow_at_ = Clock::now() + kRestAfterRefusal;
  if (spare <= 0) return;
  if (!news_.is_open()) {
    server_ = context_.database.identify({});
    news_ = Descriptor(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    if (!news_.is_open()) throw os_error("start a scan's workers");
  }
  for (std::int64_t left = std::min(spare, missing); left > 0; --left) {
    Worker& worker = workers_.emplace_back();
    worker.thread = std::jthread([this, &worker](const std::stop_token& stop) { work(worker, stop); });
  }
}

void ScanWorkers::remove_ended() {
  std::list<Worker> ended;  // They are joined once the lock is released.
  const std::scoped_lock lock(mutex_);
  std::erase_if(queue_, [](const std::shared_ptr<Read>& read) { return read->is_abandoned(); });
  for (auto next = workers_.begin(); next != workers_.end();) {
    const auto worker = next++;
    if (worker->read && worker->read->is_abandoned() && worker->read->is_slow())
      worker->thread.request_stop();
    if (worker->state == State::kGone) grow_at_ = {};  // Its connection is free again.
    if (worker->state == State::kRefused) grow_at_ = Clock::now() + kRestAfterRefusal;
    if (worker->state >= State::kRefused) ended.splice(ended.end(), workers_, worker);
  }
}

std::int64_t ScanWorkers::missing_workers() const {
  const std::scoped_lock lock(mutex_);
  const auto idle = std::ranges::count_if(
      workers_, [](const Worker& worker) { return !worker.read || worker.read->is_done(); });
  const auto slow = std::ranges::count_if(
      workers_, [](const Worker& worker) { return worker.read && worker.read->is_slow(); });
  const std::int64_t all = std::ssize(workers_);
  return std::min({std::ssize(queue_) - idle, usual_ + slow - all, most_ - all});
}

std::int64_t ScanWorkers::spare_connections() {
  std::unique_lock lock(mutex_);
  const auto uncounted = std::ranges::count(workers_, State::kConnecting, &Worker::state);
  lock.unlock();
  db::ConnectionRoom room;
  if (survive(context_.database, [&] { room = context_.database.activity()->connection_room(); })) return 0;
  if (room.is_pooled) {
    usual_ = 1;
    most_ = std::min<std::int64_t>(most_, 2);
  }
  return room.free - uncounted - kConnectionsLeftFree;
}

bool ScanWorkers::are_lacking() const {
  const std::scoped_lock lock(mutex_);
  if (queue_.empty()) return false;
  if (workers_.empty()) return most_ == 0 || Clock::now() < grow_at_;
  return std::ranges::all_of(workers_, [](const Worker& worker) {
    return worker.state == State::kConnecting && Clock::now() >= worker.started_at + kConnectPatience;
  });
}

void ScanWorkers::read_here() {
  std::unique_lock lock(mutex_);
  if (queue_.empty()) return;
  const std::shared_ptr<Read> read = std::move(queue_.front());
  queue_.pop_front();
  lock.unlock();
  if (read->is_abandoned()) return;
  read->run({context_.database, context_.stop, [] {}});
  try {
    read->throw_if_failed();
  } catch (const Error& error) {
    if (error.fault() == Fault::kTransient) throw;
  }
}

bool ScanWorkers::may_overlap() const {
  return workers_.size() > 1 ||
         (!workers_.empty() && std::min(usual_, most_) > 1 && Clock::now() >= grow_at_);
}

void ScanWorkers::wait(int descriptor, Clock::time_point deadline) {
  constexpr Duration kLookForStopEvery(100);
  if (workers_.empty()) {
    wait_for_io(descriptor, POLLIN, deadline, context_.stop);
    return;
  }
  std::array<pollfd, 2> watched{{{.fd = news_.get(), .events = POLLIN, .revents = 0},
                                 {.fd = descriptor, .events = POLLIN, .revents = 0}}};
  const Duration left =
      std::clamp(std::chrono::ceil<Duration>(deadline - Clock::now()), Duration(0), kLookForStopEvery);
  poll(watched.data(), watched.size(), static_cast<int>(left.count()));
  eventfd_t count = 0;
  if (watched[0].revents != 0) eventfd_read(news_.get(), &count);
  check_stop(context_.stop);
}

void ScanWorkers::work(Worker& worker, const std::stop_token& stop) {
  name_thread("scan");
  State last = State::kRefused;
  try {
    const std::unique_ptr<db::Database> database = db::connect(context_.source, db::Purpose::kSource, stop);
    // A url may lead to several servers, and another one may not yet have what was reported.
    if (database->identify({}) == server_) {
      last = State::kGone;
      const ReadSite site{*database, stop, [this] { wake_scanner(); }};
      while (const std::shared_ptr<Read> read = next_read(worker, stop)) {
        read->run(site);
        wake_scanner();
        if (read->has_failed()) break;  // The connection may be lost.
      }
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a read keeps its own failure.
  }
  const std::scoped_lock lock(mutex_);
  worker.state = last;
  wake_scanner();
}

std::shared_ptr<Read> ScanWorkers::next_read(Worker& worker, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  worker.state = State::kConnected;
  worker.read.reset();
  // Waiting workers take turns, so one small read a second would keep them all from being idle for long.
  if (queue_.empty() && waiting_ > 0 && Clock::now() >= all_needed_at_ + kIdleWorkerLasts) return nullptr;
  ++waiting_;
  submitted_.wait_for(lock, stop, kIdleWorkerLasts, [&] { return !queue_.empty(); });
  --waiting_;
  if (queue_.empty() || stop.stop_requested()) return nullptr;
  if (waiting_ == 0) all_needed_at_ = Clock::now();
  worker.read = std::move(queue_.front());
  queue_.pop_front();
  return worker.read;
}

void ScanWorkers::wake_scanner() const { eventfd_write(news_.get(), 1); }

}  // namespace tailrace::capture

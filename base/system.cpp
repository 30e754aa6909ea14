#include "base/system.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <condition_variable>
#include <future>
#include <mutex>
#include <thread>

#include "base/error.h"
#include "base/heartbeat.h"

namespace tailrace {

constexpr Duration kStopLatency(100);

void check_stop(const std::stop_token& stop) {
  Heartbeat::beat();
  if (stop.stop_requested()) throw Interrupted();
}

void pause_for(Clock::duration duration, const std::stop_token& stop) {
  const Heartbeat::Rest rest;
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, duration, [] { return false; });
  check_stop(stop);
}

bool wait_for_io(int descriptor, int events, Clock::time_point deadline, const std::stop_token& stop) {
  while (true) {
    check_stop(stop);
    const Duration left = std::chrono::ceil<Duration>(deadline - Clock::now());
    pollfd watched{.fd = descriptor, .events = static_cast<std::int16_t>(events), .revents = 0};
    if (poll(&watched, 1, static_cast<int>(std::clamp(left, Duration(0), kStopLatency).count())) > 0)
      return true;
    if (Clock::now() >= deadline) return false;
  }
}

void run_detachably(std::function<void()> call, const std::stop_token& stop,
                    const std::function<void()>& meanwhile) {
  check_stop(stop);
  std::packaged_task<void()> task(std::move(call));
  std::future<void> done = task.get_future();
  std::thread thread(std::move(task));
  try {
    while (done.wait_for(kStopLatency) != std::future_status::ready) {
      check_stop(stop);
      meanwhile();
    }
  } catch (const std::exception&) {
    thread.detach();
    throw;
  }
  thread.join();
  done.get();
}

Descriptor::~Descriptor() {
  if (is_open()) close(number_);
}

Descriptor Descriptor::open(const std::filesystem::path& path, int flags) {
  Descriptor file(::open(path.c_str(), flags | O_CLOEXEC, 0666));
  if (!file.is_open()) throw os_error("open " + path.string());
  return file;
}

void Descriptor::write(std::string_view bytes, std::string_view name) const {
  while (!bytes.empty()) {
    const ssize_t written = ::write(number_, bytes.data(), bytes.size());
    if (written < 0) throw os_error(fmt::format("write to {}", name));
    bytes.remove_prefix(static_cast<std::size_t>(written));
  }
}

void Descriptor::sync(std::string_view name) const {
  if (fsync(number_) != 0) throw os_error(fmt::format("sync {}", name));
}

bool Descriptor::try_lock() const { return flock(number_, LOCK_EX | LOCK_NB) == 0; }

std::string variable(const char* name) {
  const char* const value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): no thread sets any.
  return value == nullptr ? "" : value;
}

bool has_variable(const std::string& name) {
  return std::getenv(name.c_str()) != nullptr;  // NOLINT(concurrency-mt-unsafe): no thread sets any.
}

void make_folder(const std::filesystem::path& path) {
  std::error_code problem;
  std::filesystem::create_directories(path, problem);
  errno = problem.value();
  if (problem) throw os_error("create the folder " + path.string());
}

std::string read_file(const std::filesystem::path& path, std::size_t max_bytes) {
  const Descriptor file = Descriptor::open(path, O_RDONLY);
  std::string contents;
  std::array<char, 16384> block{};
  while (const ssize_t size = read(file.get(), block.data(), block.size())) {
    if (size < 0) throw os_error("read " + path.string());
    contents.append(block.data(), static_cast<std::size_t>(size));
    if (contents.size() > max_bytes) {
      throw Error(Fault::kOperatorAction, fmt::format("{} is larger than {} bytes", path.string(), max_bytes),
                  "check that this is the right file");
    }
  }
  return contents;
}

}  // namespace tailrace

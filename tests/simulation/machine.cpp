#include "tests/simulation/machine.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <map>
#include <mutex>
#include <random>

#include "base/error.h"

namespace tailrace::simulation::machine {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t kNanosPerSecond = 1'000'000'000;
std::atomic<std::int64_t> nanos = 1'800'000'000 * kNanosPerSecond;
thread_local SyncHook sync_hook;

struct Synced {
  Descriptor pin;  // Keeps the inode's number from being used again.
  std::size_t bytes = 0;
};
std::mutex disk_mutex;
std::map<ino_t, Synced> synced_files;

struct stat status_of(int descriptor) {
  struct stat status{};
  require(fstat(descriptor, &status) == 0);
  return status;
}

void count_as_synced(int descriptor) {
  const std::scoped_lock lock(disk_mutex);
  const struct stat status = status_of(descriptor);
  synced_files[status.st_ino] = {Descriptor(dup(descriptor)), static_cast<std::size_t>(status.st_size)};
}

int sync_file(int descriptor) {
  if (sync_hook) sync_hook(fs::read_symlink("/proc/self/fd/" + std::to_string(descriptor)).filename());
  count_as_synced(descriptor);
  return 0;
}

}  // namespace

void pass(Duration time) { nanos += std::chrono::nanoseconds(time).count(); }

void before_each_sync(SyncHook hook) { sync_hook = std::move(hook); }

// RocksDB's own threads go on up to their next sync. A file that they remove meanwhile is no longer needed.
void cut_power(const fs::path& folder, const fs::path& image, unsigned seed) {
  const std::scoped_lock lock(disk_mutex);
  std::mt19937 random(seed);
  fs::create_directory(image);
  for (const fs::path& path : fs::directory_iterator(folder)) {
    const Descriptor file(open(path.c_str(), O_RDONLY));
    if (!file.is_open()) continue;
    const struct stat status = status_of(file.get());
    const std::size_t safe = synced_files.contains(status.st_ino) ? synced_files.at(status.st_ino).bytes : 0;
    const std::size_t size = std::max(safe, static_cast<std::size_t>(status.st_size));
    std::string bytes(seed % 2 == 0 ? safe : safe + (random() % (size - safe + 1)), '\0');
    require(read(file.get(), bytes.data(), bytes.size()) == std::ssize(bytes));
    Descriptor::open(image / path.filename(), O_WRONLY | O_CREAT).write(bytes, "the image");
  }
}

void power_on(const fs::path& folder) {
  synced_files.clear();
  for (const fs::path& path : fs::directory_iterator(folder))
    count_as_synced(Descriptor::open(path, O_RDONLY).get());
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's are reserved.
extern "C" {

int fsync(int descriptor) { return sync_file(descriptor); }
int fdatasync(int descriptor) { return sync_file(descriptor); }

int clock_gettime(clockid_t /*clock*/, timespec* time) noexcept {
  const std::int64_t now = nanos;
  *time = {.tv_sec = now / kNanosPerSecond, .tv_nsec = now % kNanosPerSecond};
  return 0;
}

int pthread_cond_clockwait(pthread_cond_t* /*condition*/, pthread_mutex_t* /*mutex*/, clockid_t /*clock*/,
                           const timespec* until) {
  nanos = std::max<std::int64_t>(nanos, (until->tv_sec * kNanosPerSecond) + until->tv_nsec);
  return ETIMEDOUT;
}

int poll(pollfd* /*descriptors*/, nfds_t /*count*/, int milliseconds) {
  pass(Duration(milliseconds));
  return 0;
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace tailrace::simulation::machine

#include "daemon/state_folder.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <grp.h>
#include <pwd.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "capture/hiding/hiding.h"
#include "stream/rocksdb/durability_manifest.h"
#include "upgrade/format_1.h"

namespace tailrace::daemon {
namespace {

namespace fs = std::filesystem;

void become_owner(const fs::path& folder) {
  const bool is_of_service = folder.parent_path() == config::kSystemStates;
  struct stat found{};
  if (geteuid() != 0 ||
      stat((fs::exists(folder) || !is_of_service ? folder : folder.parent_path()).c_str(), &found) != 0 ||
      found.st_uid == 0)
    return;
  const passwd* const user =
      getpwuid(found.st_uid);  // NOLINT(concurrency-mt-unsafe): no other thread asks yet.
  const gid_t group = user == nullptr ? found.st_gid : user->pw_gid;
  if ((user == nullptr ? setgroups(0, nullptr) : initgroups(user->pw_name, group)) != 0 ||
      setgid(group) != 0 || setuid(found.st_uid) != 0)
    throw os_error("become the owner of " + folder.string());
}

// A shell allows 1,024 by default. Each stream may have 512 open, and one that is only read has all of its
// own.
void allow_many_files() {
  rlimit files{};
  if (getrlimit(RLIMIT_NOFILE, &files) != 0) return;
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

}  // namespace

// Both folders are private, as the streams hold copies of the rows. One that was made for us stays as it is.
void enter_state_folder(const fs::path& folder) {
  allow_many_files();
  become_owner(folder);
  check_access(folder);
  if (!fs::exists(folder)) {
    make_folder(folder);
    fs::permissions(folder, fs::perms::owner_all);
  }
}

Descriptor try_state_folder(const fs::path& folder) {
  enter_state_folder(folder);
  Descriptor lock = Descriptor::open(folder / "lock", O_RDWR | O_CREAT);
  if (!lock.try_lock()) return Descriptor();
  make_folder(streams_folder(folder));
  fs::permissions(streams_folder(folder), fs::perms::owner_all);
  fs::permissions(folder / "lock", fs::perms::owner_read | fs::perms::owner_write);
  return lock;
}

Descriptor lock_state_folder(const fs::path& folder) {
  Descriptor lock = try_state_folder(folder);
  if (lock.is_open()) return lock;
  throw Error(Fault::kOperatorAction,
              fmt::format("Tailrace is already running with the state folder {}", folder.string()),
              "stop it first, or give this configuration its own state_dir");
}

void check_access(const fs::path& folder) {
  if (access(streams_folder(folder).c_str(), R_OK | X_OK) == 0 || errno != EACCES) return;
  throw Error(Fault::kOperatorAction,
              fmt::format("the state folder {} is closed to this user", folder.string()),
              "use sudo, or the user that runs Tailrace");
}

std::uint64_t disk_bytes(const config::Config& config, const std::string& source) {
  std::uint64_t bytes = 0;
  std::error_code gone;
  for (const fs::directory_entry& file :
       fs::directory_iterator(streams_folder(config.state_dir) / source, gone)) {
    const std::uintmax_t size = file.file_size(gone);
    if (!gone) bytes += size;
  }
  return bytes;
}

std::unique_ptr<stream::Stream> read_stream(const config::Config& config, const std::string& source) {
  constexpr int kMostAttempts = 10;
  const fs::path folder = streams_folder(config.state_dir) / source;
  allow_many_files();
  for (int attempt = 1;; ++attempt) {
    try {
      if (!stream::DurabilityManifest::read(folder)) return nullptr;
      auto opened = std::make_unique<stream::Stream>(folder, stream::Access::kRead, stream::WriteBackLimits(),
                                                     upgrade::store_record);
      capture::assume_hidden_columns(config, source, *opened);
      return opened;
    } catch (const Error&) {
      if (attempt == kMostAttempts) throw;
      pause_for(Duration(100), {});  // A daemon may have replaced a file while we opened them.
    }
  }
}

fs::path streams_folder(const fs::path& state_dir) { return state_dir / "sources"; }

}  // namespace tailrace::daemon
